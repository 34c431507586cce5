"""What a rule can say of a cohort: a finding, or that it cannot judge. And words for both."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from bootlake.check.chain import Phase
from bootlake.check.rises import LEAST_BASELINE
from bootlake.schema import Row


@dataclass(frozen=True)
class Finding:
    finding: str
    subject: str
    values: tuple[float, float]  # before it began, and since
    unit: str  # `s`, `share`, or `runs`
    run_counts: tuple[int, int]  # likewise; of clusters, or for `failing` of builds
    detail: str
    run_id: str | None = None
    seq: int | None = None  # the example's event; None for the run's last event
    milestone: str | None = None  # or the milestone of its cluster that is the example
    p_value: float | None = None
    build_id: str | None = None  # the example, where that is no run
    shape: str | None = None
    since: date | None = None
    onset: int = 0  # the night of that
    affected: Sequence[Row] = ()  # the clusters or builds that show it
    changed: str | None = None
    phase: Phase | None = None  # in which to look for a cause
    cause: str | None = None
    culprit: str | None = None
    step: str | None = None
    shown_at: Row = field(default_factory=dict)  # a `path` and a `line_number` that are no event's
    why: str | None = None  # both in words, with how sure they are
    evidence: str | None = None  # what shows that in one cluster, or which log would
    evidence_at: str | None = None  # its file and line
    followers: Sequence["Finding"] = ()  # what would be findings too, but for this one

    @property
    def affected_ids(self) -> set[str]:
        return {row["id"] for row in self.affected}


class Reported(NamedTuple):
    finding: Finding  # as its rule gave it, with the clusters that show it
    row: Row  # as `CheckResult.findings` has it


class NotJudged(NamedTuple):
    finding: str
    reason: str


Outcome = Finding | NotJudged
Found = list[tuple[str, Finding]]  # each with the name of its cohort


def begins_with(onset: int, onset_of_cause: int) -> bool:
    """What begins more than a night after a cause has one of its own."""
    return onset <= onset_of_cause + 1


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def day(moment: date) -> str:
    return f"{moment:%a} {moment.day} {moment:%B %Y}"


def place(row: Row) -> str:
    """`path:line`, or the path alone for a build with no log."""
    return ":".join(str(part) for part in (row["path"], row["line_number"]) if part)


def shortened(message: str) -> str:
    """Go puts the cause of an error at its end."""
    return message if len(message) <= 200 else f"{message[:110]} ... {message[-85:]}"


def too_few(recent: int, baseline: int, what: str = "clusters") -> str:
    more = max(LEAST_BASELINE - baseline, 1)
    return f"too few {what} ({recent} recent, {baseline} in the baseline, which needs {more} more)"
