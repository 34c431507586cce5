"""Counts by night: when a rise begins, stands and ends."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from bootlake.check.rises import rise


def risen(bad, count, recent_nights=1):
    return rise(np.array(bad), np.full(len(bad), count), len(bad) - recent_nights, 0.01)


@pytest.mark.parametrize(
    ("bad", "count", "onset"),
    [
        ([0] * 14 + [1], 1, None),
        ([0] * 13 + [1, 1], 1, 13),
        ([0] * 2 + [1] * 13, 1, 2),
        ([0] + [1] * 14, 1, None),
        ([0] * 11 + [1, 1, 1, 0], 1, None),
        ([0] * 14 + [2], 5, 14),
        ([0] * 12 + [1, 1, 1], 5, None),
        ([0] * 11 + [1, 1, 1, 2], 5, 11),
        ([0] * 10 + [2, 1, 2, 2, 0], 5, 10),
        ([0] * 12 + [5, 5, 0], 5, None),
        ([0] * 12 + [5, 5, 2], 5, 12),
        ([0] * 13 + [6, 0], 30, None),
        ([3] * 12 + [27, 27, 3], 30, None),
        ([3] * 12 + [27, 27, 12], 30, 12),
        ([0] * 7 + [15, 0, 0, 0, 0, 0, 9, 9], 30, 13),
        ([5] * 14 + [0], 5, None),
    ],
    ids=[
        "one cluster is no proof",
        "a clean break of two nights",
        "it stands",
        "older than the baseline",
        "fixed",
        "last night needs p < 0.01",
        "earlier nights need a quarter of that",
        "which these have",
        "one good night is no fix for a rare fault",
        "but is for a steady one",
        "half a fix",
        "one bad night",
        "back to a flaky level",
        "not quite back",
        "again, after a fix",
        "better",
    ],
)
def test_onset(bad, count, onset):
    found = risen(bad, count)
    assert (found and found.onset) == onset


def test_counts_and_p():
    found = risen([1, 0, 0, 0, 0, 4, 5], 10)
    assert (found.share, found.old_share) == (9 / 20, 1 / 50)
    assert found.p == approx(stats.fisher_exact([[9, 11], [1, 49]], "greater").pvalue)


def test_all_of_a_long_recent_span_counts():
    assert risen([0] * 10 + [5, 0, 0], 5, recent_nights=3).onset == 10
