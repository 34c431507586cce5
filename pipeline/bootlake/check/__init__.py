"""The findings: what in the recent runs is worse than in the baseline."""
