"""The statistical tests, against textbook values."""

from pytest import approx

from bootlake.check.significance import fisher_p, rank_sum_p


def test_statistics_against_textbook_values():
    assert fisher_p(4, 4, 0, 4) == approx(1 / 70)  # the lady tasting tea
    assert fisher_p(3, 4, 1, 4) == approx(17 / 70)
    # U = 80 of 100: z = (80 - 50 - 0.5) / sqrt(175) = 2.230
    assert rank_sum_p(80 + 55, 0, 10, 10) == approx(0.01287, abs=1e-5)
