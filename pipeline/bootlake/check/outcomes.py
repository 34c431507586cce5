"""What a rule of `check` can say of a cohort."""

from typing import NamedTuple

from bootlake.check.significance import fisher_p
from bootlake.schema import Row

ALPHA = 0.01


class Finding(NamedTuple):
    finding: str
    subject: str
    values: tuple[float, float]  # of the baseline, and of the recent runs
    unit: str  # `s`, `share`, or `runs`
    run_counts: tuple[int, int]  # likewise; of clusters, or for `failing` of builds
    detail: str
    run_id: str | None = None
    seq: int | None = None  # the evidence; None for the run's last event
    p_value: float | None = None
    build_id: str | None = None  # the example, where that is no run

    def row(self) -> Row:
        names = ("baseline", "recent", "baseline_run_count", "recent_run_count")
        return self._asdict() | dict(zip(names, (*self.values, *self.run_counts), strict=True))


class NotJudged(NamedTuple):
    finding: str
    reason: str


class StillSlow(NamedTuple):
    """A phase that is slower than the baseline, but no slower than it was on one of its days."""

    detail: str


Outcome = Finding | NotJudged | StillSlow


def too_few(recent: int, baseline: int, what: str = "runs") -> str:
    return f"too few {what} ({recent} recent, {baseline} in the baseline)"


def can_tell(recent: int, baseline: int) -> bool:
    """Whether even the worst night could be told from chance."""
    return fisher_p(recent, recent, 0, baseline) < ALPHA
