"""Small made-up logs with known phase durations, for fleets in which a known thing changes."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from bootlake.example.made_up import DAY_NOISE, RUN_NOISE, allocation, line

FIRST_DAY = datetime(2026, 3, 1)
# Each milestone, its message, and the median seconds since the one before.
STEPS = (
    ("serving", "Serving securely on [::]:6443", 2.0),
    ("priority_classes", "all system priority classes are created successfully", 1.0),
    ("service:default/kubernetes", "", 2.5),
    ("service:kube-system/kube-dns", "", 2.0),
    ("group:cilium.io", "Adding GroupVersion cilium.io v2 to ResourceManager", 30.0),
    ("group:cert-manager.io", "Adding GroupVersion cert-manager.io v1 to ResourceManager", 9.0),
    ("service:ingress/controller", "", 15.0),
)


@dataclass(frozen=True)
class Change:
    """What is different from `day` on."""

    day: int = 10**6
    slower: dict[str, float] = field(default_factory=dict)  # the factor, by the phase's end
    message: str | None = None  # an error that one run a day prints
    without: str | None = None  # a milestone that no run reaches
    hanging: int = 0  # runs a day that fall silent once they listen
    no_logs: bool = False


def fleet(seed: int, days: int, runs_a_day: int, change: Change) -> Iterator[tuple[str, str]]:
    """The name and text of each log. Durations are log-normal, by day and by run."""
    rng = random.Random(seed)
    for day in range(days):
        now = change if day >= change.day else Change()
        mood = [rng.lognormvariate(0, DAY_NOISE) for _ in STEPS]
        for run in range(0 if now.no_logs else runs_a_day):
            moment = FIRST_DAY + timedelta(days=day, hours=rng.uniform(1, 5))
            name = f"{moment:%Y-%m-%d}/run-{run:03}/kube-apiserver.log"
            text = line(moment, f"external host was not specified, using 192.0.2.{run % 9 + 1}")
            text += line(moment, "Version: v1.30.3")
            for at, (milestone, message, seconds) in enumerate(STEPS):
                factor = mood[at] * rng.lognormvariate(0, RUN_NOISE) * now.slower.get(milestone, 1)
                moment += timedelta(seconds=seconds * factor)
                if milestone == "priority_classes":
                    text += line(moment, "created PriorityClass system-node-critical with value 1")
                if milestone != now.without:
                    address = f"10.96.{at}.{rng.randint(1, 254)}"
                    text += line(moment, message or allocation(milestone[8:], address))
                if run < now.hanging:
                    break
            if rng.random() < 0.3:
                text += line(moment, f"write tcp 10.0.0.{run}:{rng.randint(1, 65535)}: reset", "E")
            if now.message and run == runs_a_day - 1:
                text += line(moment, now.message, "E")
            yield name, text


def write_fleet(folder: Path, seed: int, days: int, runs_a_day: int, change: Change) -> str:
    """Write a fleet, and return its last day, for `--until`."""
    for name, text in fleet(seed, days, runs_a_day, change):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    return f"{FIRST_DAY + timedelta(days=days - 1):%Y-%m-%d}"
