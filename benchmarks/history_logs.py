"""The numbers of `histories.py` as logs, so that they can go through a real ingest."""

from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.histories import PHASE_COUNT
from bootlake.check.detector import History
from bootlake.example.made_up import line

NIGHT_0 = datetime(2026, 6, 1)
MILESTONES = ["serving", *(f"group:add-on-{n}.io" for n in range(1, PHASE_COUNT))]


def day_of(night: int) -> date:
    return (NIGHT_0 + timedelta(days=night)).date()


def phase_name(phase: int) -> str:
    return f"{['start', *MILESTONES][phase]} -> {MILESTONES[phase]}"


def write_logs(folder: Path, history: History) -> None:
    """One file for each cluster, in a folder named for its day."""
    for number, (seconds, night) in enumerate(zip(history.seconds, history.nights, strict=True)):
        start = NIGHT_0 + timedelta(days=int(night), hours=1, seconds=number)
        first, *others = (start + timedelta(seconds=each) for each in np.cumsum(seconds))
        text = line(start, "external host was not specified, using 192.0.2.1")
        text += line(start, "Version: v1.30.3")
        text += line(first, "created PriorityClass system-node-critical with value 1")
        text += line(first, "Serving securely on [::]:6443")
        for name, moment in zip(MILESTONES[1:], others, strict=True):
            group = name.removeprefix("group:")
            text += line(moment, f"Adding GroupVersion {group} v1 to ResourceManager")
        path = folder / f"{start:%Y-%m-%d}" / f"{number:04}" / "kube-apiserver.log"
        path.parent.mkdir(parents=True)
        path.write_text(text)
