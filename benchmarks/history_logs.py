"""A history of numbers as logs, to see that the product says of them what the rule says."""

import tempfile
from datetime import date, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np

from bootlake import Lake
from bootlake.check.detector import ALL, History, slowdowns
from bootlake.example.made_up import line

NIGHT_0 = datetime(2026, 6, 1)
# The subject, shape and first day of each. `gate` gives no day.
Findings = set[tuple[str, str, date | None]]


def rule_findings(history: History, *, is_gate: bool) -> Findings:
    names = ["start", *milestones(history)]
    subjects = {ALL: f"start -> {names[-1]}"} | dict(enumerate(map(" -> ".join, pairwise(names))))
    steps = slowdowns(history, is_gate=is_gate)
    return {(subjects[p], s.shape, None if is_gate else day_of(s.since)) for p, s in steps.items()}


def product_findings(history: History, *, is_gate: bool) -> Findings:
    """After a real ingest. `gate` is given the last night."""
    with tempfile.TemporaryDirectory() as folder:
        logs, lake = Path(folder, "logs"), Lake(Path(folder, "store"))
        write_logs(logs, history)
        *earlier, last = sorted(logs.iterdir())
        lake.ingest(earlier if is_gate else logs, jobs=1)
        result = lake.gate(last) if is_gate else lake.check(until=day_of(int(history.nights[-1])))
    return set(result.findings["subject", "shape", "since"].rows())


def day_of(night: int) -> date:
    return (NIGHT_0 + timedelta(days=night)).date()


def milestones(history: History) -> list[str]:
    return ["serving", *(f"group:add-on-{n}.io" for n in range(1, len(history.in_chain)))]


def write_logs(folder: Path, history: History) -> None:
    """One file for each cluster, in a folder named for its day."""
    for number, (seconds, night) in enumerate(zip(history.seconds, history.nights, strict=True)):
        start = NIGHT_0 + timedelta(days=int(night), hours=1, seconds=number)
        first, *others = (start + timedelta(seconds=each) for each in np.cumsum(seconds))
        text = line(start, "external host was not specified, using 192.0.2.1")
        text += line(start, "Version: v1.30.3")
        text += line(first, "created PriorityClass system-node-critical with value 1")
        text += line(first, "Serving securely on [::]:6443")
        for name, moment in zip(milestones(history)[1:], others, strict=True):
            group = name.removeprefix("group:")
            text += line(moment, f"Adding GroupVersion {group} v1 to ResourceManager")
        path = folder / f"{start:%Y-%m-%d}" / f"{number:04}" / "kube-apiserver.log"
        path.parent.mkdir(parents=True)
        path.write_text(text)
