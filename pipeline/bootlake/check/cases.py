"""A cohort's clusters, or its builds, night by night."""

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bootlake.check.rises import Rise, rise, split
from bootlake.check.significance import Integers, fisher_p
from bootlake.schema import Row

ALPHA = 0.01
LEAST_BASELINE = 10  # cases, to say that something has never happened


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
        return self.by_night(self._by_id)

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
        nights = [self._by_id[each]["night"] for each in ids if each in self._by_id]
        return np.bincount(np.searchsorted(self.nights, nights), minlength=len(self.nights))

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
