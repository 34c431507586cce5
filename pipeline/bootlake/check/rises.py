"""Whether something bad has become more common among a cohort's clusters, or its builds."""

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat

import numpy as np

from bootlake.check.statistics import Integers, fisher_p
from bootlake.schema import Row

# Trying every night as the first gives chance about four tries, since neighbours are much alike.
TRIES = 4
FIXED_ODDS = 50  # so much likelier the latest nights must be under the old share than the new
ALPHA = 0.01
LEAST_BASELINE = 10  # cases, to say that something has never happened


@dataclass(frozen=True)
class Rise:
    onset: int  # the index of its first night
    bad: int  # since then
    count: int
    old_bad: int  # before
    old_count: int

    @property
    def share(self) -> float:
        return self.bad / self.count

    @property
    def old_share(self) -> float:
        return self.old_bad / self.old_count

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
    def _by_id(self) -> dict[str, Row]:
        return {row["id"]: row for row in self.rows}

    def index(self, night: int) -> int:
        return int(np.searchsorted(self.nights, night))

    def since(self, index: int) -> list[Row]:
        return self.rows[self.counts[:index].sum() :]

    def among(self, ids: Collection[str], index: int) -> list[Row]:
        """Those of `ids`, from a night on."""
        rows = (self._by_id[each] for each in ids if each in self._by_id)
        found = [row for row in rows if row["night"] >= self.nights[index]]
        return sorted(found, key=lambda row: (row["night"], row["started_at"], row["id"]))

    def by_night(self, ids: Collection[str]) -> Integers:
        beyond = len(self.nights)  # for the ids of other cases
        indexes = np.fromiter(map(self._night_indexes.get, ids, repeat(beyond)), np.int64)
        return np.bincount(indexes, minlength=beyond)[:beyond]

    def rise(
        self, bad_ids: Collection[str], test_count: int = 1, least_at_a_gate: int = 1
    ) -> Rise | None:
        """Whether these have become more common, and still are."""
        if len(self.nights) < 2 or not (bad := self.by_night(bad_ids)).any():
            return None
        alpha = ALPHA / test_count
        if self.is_gate:  # a change is held to what always works, and not to what broke before it
            last = split(bad, self.counts, self.first_recent)
            is_unheard_of = last.old_count >= least_at_a_gate and last.old_share <= ALPHA
            return last if last.bad and (is_unheard_of or last.p < alpha) else None
        found = rise(bad, self.counts, self.first_recent, alpha) or self._old_rise(bad_ids, alpha)
        return found if found and not is_one_change(self.among(bad_ids, found.onset)) else None

    def _old_rise(self, bad_ids: Collection[str], alpha: float) -> Rise | None:
        """One that has filled so much of the baseline that it takes older nights to show it."""
        whole = self._with_older
        found = rise(whole.by_night(bad_ids), whole.counts, whole.first_recent, alpha)
        if not found or not self.nights[0] <= whole.nights[found.onset] < self.recent[0]["night"]:
            return None
        return replace(found, onset=self.index(whole.nights[found.onset]))

    @cached_property
    def _with_older(self) -> "Cases":
        return Cases([*self.older, *self.rows])

    def without(self, ids: Set[str]) -> "Cases":
        return replace(self, rows=[row for row in self.rows if row["id"] not in ids])


def is_one_change(rows: list[Row]) -> bool:
    """One bad change is its author's business, and no finding."""
    changes = {row["change"] for row in rows}
    return len(changes) == 1 and None not in changes
