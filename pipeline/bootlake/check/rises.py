"""Whether something bad has become more common, from its count on each night."""

from dataclasses import dataclass

import numpy as np

from bootlake.check.significance import Integers, fisher_p

# Trying every night as the first gives chance about four tries, since neighbours are much alike.
TRIES = 4
FIXED_ODDS = 50  # so much likelier the latest nights must be under the old share than the new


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
