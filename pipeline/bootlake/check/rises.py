"""Whether something bad has become more common among a cohort's clusters, or its builds.

Fisher's test decides, at p < 0.01, corrected for the number of milestones. Each earlier night is
also tried as the first bad one. That gives chance more tries, so such a rise needs p < 0.0025,
unless all was good before it and all bad since. Five failures in a row, or four in five over the
baseline, count even in a job that has never passed. That does not hold for presubmit builds, which
test unfinished work.
"""

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat, takewhile

import numpy as np

from bootlake.check.statistics import Integers, fisher_p
from bootlake.schema import Row

# Trying every night as the first gives chance about four tries, since neighbours are much alike.
TRIES = 4
FIXED_ODDS = 50  # so much likelier the latest nights must be under the old share than the new
ALPHA = 0.01
LEAST_BASELINE = 10  # cases, to say that something has never happened
RARE = 0.1  # a change must not hang or crash if less than this share of the history did
_WEEK = 7


@dataclass(frozen=True)
class Rise:
    onset: int  # the index of its first night
    bad: int  # since then
    count: int
    old_bad: int  # before
    old_count: int
    night: int = 0  # the number of its first night. `Cases` sets it.

    @property
    def share(self) -> float:
        return self.bad / self.count

    @property
    def old_share(self) -> float:
        return self.old_bad / max(self.old_count, 1)

    @property
    def p(self) -> float:
        return fisher_p(self.bad, self.count, self.old_bad, self.old_count)


def split(bad: Integers, counts: Integers, onset: int) -> Rise:
    sides = bad[onset:], counts[onset:], bad[:onset], counts[:onset]
    return Rise(int(onset), *(int(side.sum()) for side in sides))


def rise(bad: Integers, counts: Integers, first_recent: int, alpha: float) -> Rise | None:
    """The night since which more are bad, unless the latest nights show that it is over."""
    found = []
    for onset in sorted({*np.flatnonzero(bad), first_recent}):
        each = split(bad, counts, onset)
        if each.bad and each.old_count and each.share > each.old_share:
            is_clean_break = each.bad == each.count and not each.old_bad
            needed = alpha if onset == first_recent or is_clean_break else alpha / TRIES
            if each.p < needed:
                found.append(each)
    while found:
        best = min(found, key=lambda each: each.p)
        end = None if best.onset >= first_recent else _end(bad, counts, best)
        if end is None:
            return best
        found = [each for each in found if each.onset >= min(end, first_recent)]
    return None


def long_rise(bad: Integers, counts: Integers, first_of_baseline: int, alpha: float) -> Rise | None:
    """One that has filled so much of the baseline that it takes older nights to show it.

    Going back from the middle of the baseline, each night is tried at which the share of today
    most likely began.
    """
    share = min(bad[first_of_baseline:].sum() / counts[first_of_baseline:].sum(), 0.98)
    gains = bad * np.log(4) + (counts - bad) * np.log((1 - share) / (1 - share / 4))
    gains = gains[::-1].cumsum()[::-1]
    for onset in np.flatnonzero(bad[1 : first_of_baseline + _WEEK + 1])[::-1] + 1:
        if gains[onset] < gains[max(onset - _WEEK, 0) :].max():
            continue
        # All nights before it give more proof, unless an older fault or a new add-on is among them.
        for start, needed in ((0, alpha / TRIES), (max(onset - 2 * _WEEK, 0), alpha / TRIES**2)):
            found = split(bad[start:], counts[start:], onset - start)
            is_clean_break = found.bad == found.count and not found.old_bad
            # So many nights are tried that a small rise would often be chance.
            is_large = found.share > found.old_share + (0.05 if onset < first_of_baseline else 0)
            if is_large and found.p < (alpha if is_clean_break else needed):
                is_over = _end(bad[start:], counts[start:], found) is not None
                return None if is_over else replace(found, onset=int(onset))
    return None


def standing_rise(
    bad: Integers, counts: Integers, width: int, recent_count: int, alpha: float
) -> Rise | None:
    """The last `width` nights are the baseline and the recent ones."""
    first = max(len(bad) - width, 0)
    if found := rise(bad[first:], counts[first:], len(bad) - first - recent_count, alpha):
        return replace(found, onset=first + found.onset)
    return long_rise(bad, counts, first, alpha) if first and bad[first:].any() else None


def without_fixed(bad: Integers, counts: Integers, width: int, recent_count: int) -> Integers:
    """The indexes of the nights, less those of faults that were fixed. They excuse no relapse."""
    kept, is_bad = np.arange(len(bad)), bad >= counts / 2
    lasts = np.flatnonzero(is_bad[:-1] & ~is_bad[1:])
    for last in lasts[(lasts >= len(bad) - 4 * width) & (lasts < len(bad) - recent_count)]:
        stop = last + 1 + np.argmax([*is_bad[last + 1 :], True])
        # One good cluster can be luck, in a fault that strikes only most.
        if counts[last + 1 : stop].sum() < 3:
            continue
        then, after = kept[kept <= last], kept[kept < stop]
        found = standing_rise(bad[then], counts[then], width, 1, ALPHA)
        if found and _end(bad[after], counts[after], found) is not None:
            kept = kept[(kept < then[found.onset]) | (kept > last)]
    return kept


def _end(bad: Integers, counts: Integers, found: Rise) -> int | None:
    """The night from which on it is over."""
    for end in range(found.onset + 1, len(bad)):
        late = split(bad[found.onset :], counts[found.onset :], end - found.onset)
        if late.count and late.old_count and late.share < late.old_share / 4 + found.old_share:
            new, old = (_log_chance(late, share) for share in (late.old_share, found.old_share))
            if old - new >= np.log(FIXED_ODDS):
                return end
    return None


def _log_chance(late: Rise, share: float) -> float:
    share = min(max(share, 0.001), 0.999)  # what has never happened is not impossible
    return float(late.bad * np.log(share) + (late.count - late.bad) * np.log(1 - share))


@dataclass(frozen=True)
class Cases:
    """Each row has an `id`, a `night`, a `started_at`, a `change` and `labels`."""

    rows: list[Row]  # in the order of time
    is_gate: bool = False
    older: list[Row] = field(default_factory=list)  # of the history before the baseline

    @classmethod
    def of(cls, history: Iterable[Row], *, is_gate: bool = False) -> "Cases":
        rows = list(history)
        older = [row for row in rows if not row["period"]]
        return cls([row for row in rows if row["period"]], is_gate, older)

    @cached_property
    def nights(self) -> list[int]:
        return sorted({row["night"] for row in self.rows})

    @cached_property
    def first_recent(self) -> int:
        """The index of the first recent night. On a night off, the last one with runs stands in."""
        return min(self.index(0), len(self.nights) - 1)

    @cached_property
    def recent(self) -> list[Row]:
        return self.since(self.first_recent) if self.rows else []

    @property
    def earlier_count(self) -> int:
        return len(self.rows) - len(self.recent)

    @property
    def can_tell(self) -> bool:
        """Whether even the worst night could be told from chance."""
        return fisher_p(len(self.recent), len(self.recent), 0, self.earlier_count) < ALPHA

    @cached_property
    def counts(self) -> Integers:
        return self.by_night(self._night_indexes)

    @cached_property
    def _night_indexes(self) -> dict[str, int]:
        indexes = {night: index for index, night in enumerate(self.nights)}
        return {row["id"]: indexes[row["night"]] for row in self.rows}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {row["id"]: place for place, row in enumerate(self.rows)}

    def index(self, night: int) -> int:
        return int(np.searchsorted(self.nights, night))

    def since(self, index: int) -> list[Row]:
        return self.rows[self.counts[:index].sum() :]

    def among(self, ids: Collection[str], index: int) -> list[Row]:
        """Those of `ids`, from the night with that index on."""
        return self.from_night(ids, self.nights[index])

    def from_night(self, ids: Collection[str], night: int) -> list[Row]:
        """The night can be older than the baseline."""
        own = self if night >= self.nights[0] else self.whole
        places = np.sort(np.fromiter(map(own._places.get, ids, repeat(-1)), np.int64))
        first = own.counts[: own.index(night)].sum()
        return [own.rows[place] for place in places[places >= first].tolist()]

    def by_night(self, ids: Collection[str]) -> Integers:
        beyond = len(self.nights)  # for the ids of other cases
        indexes = np.fromiter(map(self._night_indexes.get, ids, repeat(beyond)), np.int64)
        return np.bincount(indexes, minlength=beyond)[:beyond]

    def rise(self, bad_ids: Collection[str], test_count: int = 1) -> Rise | None:
        """Whether these have become more common, and still are."""
        if not self.by_night(bad_ids).any():
            return None
        nights, bad, counts = self._counted(bad_ids)
        found = standing_rise(bad, counts, len(self.nights), self._recent_count, ALPHA / test_count)
        if not found or is_one_change(self.from_night(bad_ids, nights[found.onset])):
            return None
        return replace(found, night=nights[found.onset])

    def at_a_gate(
        self, bad_ids: Collection[str], rare: float, least_count: int = 1, test_count: int = 1
    ) -> Rise | None:
        """A change is held to what nearly always works, in the baseline or in the history."""
        if len(self.nights) < 2 or not self.by_night(bad_ids)[self.index(0) :].any():
            return None
        for last in self.recent_rises(bad_ids):
            is_rare = last.old_count >= least_count and last.old_share < rare
            if is_rare or last.p < ALPHA / test_count:
                return last
        return None

    def recent_rises(self, bad_ids: Collection[str]) -> list[Rise]:
        """The recent cases against the baseline, and against the whole history."""
        nights, bad, counts = self._counted(bad_ids)
        onset = len(nights) - self._recent_count
        return [
            replace(split(bad[first:], counts[first:], onset - first), night=nights[onset])
            for first in (max(len(nights) - len(self.nights), 0), 0)
        ]

    def _counted(self, bad_ids: Collection[str]) -> tuple[list[int], Integers, Integers]:
        """The nights of the whole history that count, with their bad cases and all their cases."""
        whole = self.whole
        bad = whole.by_night(bad_ids)
        kept = without_fixed(bad, whole.counts, len(self.nights), self._recent_count)
        return [whole.nights[index] for index in kept], bad[kept], whole.counts[kept]

    @property
    def _recent_count(self) -> int:
        return len(self.nights) - self.first_recent

    def streak(self, bad_ids: Set[str]) -> Rise | None:
        """The latest cases, for as far back as all are bad."""
        rows = self.whole.rows
        count = sum(1 for _ in takewhile(lambda row: row["id"] in bad_ids, reversed(rows)))
        if not count:
            return None
        old_bad = sum(row["id"] in bad_ids for row in rows) - count
        return Rise(0, count, count, old_bad, len(rows) - count, rows[-count]["night"])

    def mostly(self, bad_ids: Set[str]) -> Rise | None:
        """If four in five of the baseline's and the recent cases are bad: since when most are."""
        are_bad = np.array([row["id"] in bad_ids for row in reversed(self.whole.rows)], bool)
        bad, counts = are_bad.cumsum(), np.arange(1, len(are_bad) + 1)
        if not self.rows or not self.by_night(bad_ids)[-1]:
            return None
        if len(self.rows) < LEAST_BASELINE or bad[len(self.rows) - 1] < 0.8 * len(self.rows):
            return None
        count = int((bad - 0.6 * counts).argmax()) + 1
        own, rows = int(bad[count - 1]), self.whole.rows
        return Rise(0, own, count, int(bad[-1]) - own, len(rows) - count, rows[-count]["night"])

    @cached_property
    def whole(self) -> "Cases":
        """With the older ones."""
        return Cases([*self.older, *self.rows]) if self.older else self

    def without(self, ids: Set[str]) -> "Cases":
        rows, older = ([r for r in own if r["id"] not in ids] for own in (self.rows, self.older))
        return replace(self, rows=rows, older=older)


def is_one_change(rows: list[Row]) -> bool:
    """One bad change is its author's business, and no finding."""
    changes = {row["change"] for row in rows}
    return len(changes) == 1 and None not in changes
