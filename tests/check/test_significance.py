"""The statistics, against SciPy."""

from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from bootlake.check.statistics import (
    capped_spread,
    core_spread,
    fisher_p,
    mean_level,
    median,
    normal_p,
    rank_sum_p,
    row_medians,
    student_p,
)

RNG = np.random.default_rng(1)


def test_fisher():
    for recent, baseline in product((0, 1, 3, 40, 2000), (1, 14, 5000)):
        for share, old_share in product((0, 0.3, 1), (0, 0.25, 1)):
            bad, old_bad = int(share * recent), int(old_share * baseline)
            table = [[bad, recent - bad], [old_bad, baseline - old_bad]]
            expected = stats.fisher_exact(table, "greater").pvalue
            assert fisher_p(bad, recent, old_bad, baseline) == approx(expected, 1e-8, 1e-300)


@pytest.mark.parametrize("sizes", [(1, 9), (3, 40), (10, 60), (40, 3), (11, 11), (30, 200)])
def test_rank_sum(sizes):
    method = "exact" if min(sizes) <= 10 else "asymptotic"
    for shift in (-1, 0, 1, 3, 9):
        later, earlier = RNG.normal(shift, size=sizes[0]), RNG.normal(size=sizes[1])
        expected = stats.mannwhitneyu(later, earlier, alternative="greater", method=method).pvalue
        assert rank_sum_p(later, earlier) == approx(expected, 1e-8, 0)


def test_rank_sum_with_ties():
    later, earlier = RNG.integers(1, 4, 15) * 1.0, RNG.integers(0, 3, 40) * 1.0
    expected = stats.mannwhitneyu(later, earlier, alternative="greater").pvalue
    assert rank_sum_p(later, earlier) == approx(expected, 1e-8, 0)
    assert rank_sum_p(np.ones(20), np.ones(20)) == 1
    # Of the ten orders of two and three values, two have at most one pair the wrong way round.
    assert rank_sum_p(np.array([3.0, 4]), np.array([1.0, 2, 3])) == approx(2 / 10)


def test_normal_and_student():
    for score in (-2, 0.5, 3, 5):
        assert normal_p(score) == approx(stats.norm.sf(score), 1e-9, 0)
        for freedom in (5, 20, 300):
            expected = stats.t.sf(score, freedom)
            assert student_p(score, freedom) == approx(expected, 0.08 if freedom == 5 else 0.02, 0)


def test_medians():
    values = np.array([[4, 1, np.nan, 2], [1, 2, 3, 9], [np.nan] * 4])
    assert row_medians(values) == approx([2, 2.5, np.nan], nan_ok=True)
    assert (median(values[1]), median(np.array([5.0, 1, 2]))) == (2.5, 2)


def test_spreads_are_standard_deviations_that_stalls_hardly_widen():
    values = stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000), scale=2)
    assert (capped_spread(values), core_spread(values)) == approx((2, 2), 0.005)
    values[::50] = 100
    assert (capped_spread(values), core_spread(values)) == approx((2, 2), 0.05)


def test_spread_is_hardly_widened_by_a_fifth_of_huge_differences():
    values = stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000))
    values[::5] = 100
    assert 1 < capped_spread(values) < 2.1


def test_mean_level_weighs_by_precision_and_holds_an_odd_night():
    assert mean_level(np.array([0.0, 1]), np.array([1.0, 4])) == approx(0.2)
    assert mean_level(np.array([-90.0, 0, 0, 0, 90]), np.array([1.0, 1, 1, 1, 4])) == approx(
        (-2.5 + 5 / 4) / 4.25
    )
