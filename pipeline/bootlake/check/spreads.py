"""Middles and spreads that a few stalled clusters do not move."""

from math import sqrt

import numpy as np

from bootlake.check.significance import Floats


def median(values: Floats) -> float:
    """On a few values `np.median` takes ten times as long, and most of a cohort's time."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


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
    """A standard deviation about zero that steps and rare stalls hardly widen, but retries do."""
    sizes = np.sort(np.abs(differences))
    capped = np.minimum(sizes, sizes[int(0.9 * (len(sizes) - 1))])
    return sqrt(capped @ capped / len(capped) / 0.83)  # the cap leaves 83% of a normal variance


def core_spread(differences: Floats) -> float:
    """A standard deviation about zero that even frequent retries hardly widen."""
    return 1.4826 * median(np.abs(differences))
