"""The two tests behind `check`. Both are one-sided: only a change for the worse is a finding."""

from math import erfc, exp, lgamma, sqrt


def rank_sum_p(rank_sum: float, tie_sum: float, recent: int, baseline: int) -> float:
    """Mann-Whitney: how likely ranks this high are by chance. Normal, corrected for ties."""
    total = recent + baseline
    variance = recent * baseline / 12 * (total + 1 - tie_sum / (total * (total - 1)))
    if variance <= 0:
        return 1.0
    return erfc((rank_sum - recent * (total + 1) / 2 - 0.5) / sqrt(2 * variance)) / 2


def best_rank_sum_p(recent: int, baseline: int) -> float:
    """The least p that so many runs can give: every recent one slower than all the others."""
    if not recent or not baseline:
        return 1.0
    return rank_sum_p(recent * baseline + recent * (recent + 1) / 2, 0, recent, baseline)


def fisher_p(recent_bad: int, recent: int, baseline_bad: int, baseline: int) -> float:
    """Fisher's exact test: how likely it is by chance that so many of the bad runs are recent."""
    bad = recent_bad + baseline_bad
    whole = _log_choose(recent + baseline, bad)
    return min(
        1.0,
        sum(
            exp(_log_choose(recent, count) + _log_choose(baseline, bad - count) - whole)
            for count in range(recent_bad, min(recent, bad) + 1)
        ),
    )


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
