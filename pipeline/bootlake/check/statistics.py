"""Tests of significance, and middles and spreads that a few stalled clusters do not move.

Each test gives the chance of a result at least this bad, if nothing has changed.
"""

from math import ceil, comb, erfc, lgamma, log1p, sqrt

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_MOST_FOR_EXACT = 10


def normal_p(score: float) -> float:
    return erfc(score / sqrt(2)) / 2


def student_p(score: float, freedom: float) -> float:
    """Student's t, by Wallace's approximation. For a score whose spread rests on few values."""
    size = sqrt(freedom * log1p(score**2 / freedom)) * (8 * freedom + 1) / (8 * freedom + 3)
    return normal_p(size if score > 0 else -size)


def rank_sum_p(later: Floats, earlier: Floats) -> float:
    """Mann-Whitney: are the later values higher? Exact if one side is small and none are tied."""
    ordered = np.sort(earlier)
    below = np.searchsorted(ordered, later, "left") + np.searchsorted(ordered, later, "right")
    pair_count = len(later) * len(earlier)
    wrong_pairs = pair_count - float(below.sum()) / 2
    few, many = sorted((len(later), len(earlier)))
    if few <= _MOST_FOR_EXACT:
        # A tie counts for half a pair, and rounding that up errs on the safe side.
        return _orders(few, many, ceil(wrong_pairs)) / comb(few + many, few)
    total = few + many
    _, ties = np.unique(np.concatenate([later, earlier]), return_counts=True)
    variance = pair_count / 12 * (total + 1 - float((ties**3 - ties).sum()) / (total * (total - 1)))
    if variance <= 0:
        return 1.0
    return normal_p((pair_count / 2 - wrong_pairs - 0.5) / sqrt(variance))


def _orders(few: int, many: int, most_wrong: int) -> float:
    """In how many orders of two groups at most so many pairs are the wrong way round."""
    ways = np.zeros(most_wrong + 1)  # by the number of wrong pairs
    ways[0] = 1
    for size in range(1, few + 1):  # the Gaussian binomial coefficient, one factor at a time
        ways[many + size :] -= ways[: -(many + size)].copy()
        for start in range(size):
            ways[start::size] = ways[start::size].cumsum()
    return float(ways.sum())


def fisher_p(recent_bad: int, recent: int, baseline_bad: int, baseline: int) -> float:
    """Fisher's exact test: are so many of the bad ones recent?"""
    bad = recent_bad + baseline_bad
    first = (
        _log_choose(recent, recent_bad)
        + _log_choose(baseline, baseline_bad)
        - _log_choose(recent + baseline, bad)
    )
    count = np.arange(recent_bad, min(recent, bad))
    growth = (recent - count) * (bad - count) / ((count + 1) * (baseline - bad + count + 1))
    return min(1.0, float(np.exp(np.cumsum([first, *np.log(growth)])).sum()))


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def median(values: Floats) -> float:
    """On a few values `np.median` takes ten times as long, and most of a cohort's time."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def p95(values: Floats) -> float:
    """As `np.quantile` gives it, in a fifth of the time."""
    return float(np.interp(0.95 * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def row_medians(values: Floats) -> Floats:
    """Of the values that are not NaN. Unlike `np.nanmedian`, it takes an empty row quietly."""
    ordered, count = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1)
    rows = np.arange(len(values))
    middles: Floats = (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
    return middles


def mean_level(levels: Floats, variances: Floats) -> float:
    """Weighted by precision, with no value further than 2.5 of its spreads from the median."""
    middle, reach = median(levels), 2.5 * np.sqrt(variances)
    held = np.clip(levels, middle - reach, middle + reach)
    return float((held / variances).sum() / (1 / variances).sum())


def capped_spread(differences: Floats) -> float:
    """A standard deviation about zero that steps and stalls hardly widen, but retries do."""
    sizes = np.sort(np.abs(differences))
    # Each odd value makes two large differences, so these can be far more than a tenth.
    capped = np.minimum(sizes, min(sizes[int(0.9 * (len(sizes) - 1))], 4 * sizes[len(sizes) // 2]))
    return sqrt(capped @ capped / len(capped) / 0.83)  # the cap leaves 83% of a normal variance


def core_spread(differences: Floats) -> float:
    """A standard deviation about zero that even frequent retries hardly widen."""
    return 1.4826 * median(np.abs(differences))
