"""The milestone statistics of random fleets, against a slow and plain count in Python."""

import random
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pytest
from pytest import approx

from logs import CREATED, SERVING, START, allocated, group, log
from stores import fleet

# Each milestone's message, and the first minor version that can log it.
KNOWN = {
    "serving": (SERVING, 0),
    "service:a/dns": (allocated("a/dns"), 23),
    "service:a/rare": (allocated("a/rare"), 23),
    "group:x.io": (group("x.io"), 27),
    "resource:pods": ("quota admission added evaluator for: pods", 0),
}


class Run(NamedTuple):
    minor: int
    logged_s: int
    is_fatal: bool
    reached: dict


def random_run(rng):
    # Few distinct times, so that a run's length often equals a limit.
    logged_s = rng.choice([2, 5, 10, 10, 15, 20, 20, 20, 20])
    times = dict(zip(KNOWN, (1, rng.choice([4, 8]), 9, rng.choice([8, 12]), 4), strict=True))
    odds = dict.fromkeys(KNOWN, 0.9) | {"service:a/rare": 0.2}
    reached = {m: at for m, at in times.items() if at < logged_s and rng.random() < odds[m]}
    return Run(rng.choice([20, 25, 30, 30, 31]), logged_s, rng.random() < 0.15, reached)


def text(run, number):
    records = [(0, group("builtin.io")), (0, CREATED)]
    records += sorted((at, KNOWN[milestone][0]) for milestone, at in run.reached.items())
    records += [(run.logged_s, "F the end" if run.is_fatal else "idle")]
    return log(*records, start=START + timedelta(hours=number), version=f"v1.{run.minor}.0")


@pytest.mark.parametrize("seed", range(2))
def test_statistics_and_gaps(seed):
    rng = random.Random(seed)
    made = {f"run{number}": random_run(rng) for number in range(60)}
    lake = fleet({name: text(run, number) for number, (name, run) in enumerate(made.items())})

    arrivals = {
        milestone: {
            name: run.reached[milestone]
            for name, run in made.items()
            if milestone in run.reached and (milestone != "group:x.io" or "serving" in run.reached)
        }
        for milestone in KNOWN
    }
    statistics, gaps = {}, set()
    for milestone, (_, since) in KNOWN.items():
        reached = arrivals[milestone]
        p50, p95 = np.percentile(list(reached.values()), [50, 95])
        lacking = {n: run for n, run in made.items() if n not in reached and run.minor >= since}
        overdue = {name for name, run in lacking.items() if run.logged_s > 1.25 * p95}
        for other, times in arrivals.items():
            is_usual = len(times) >= 3 and not other.startswith("resource:")
            if is_usual and np.median(list(times.values())) > p50:
                overdue |= lacking.keys() & times.keys()
        expected = len(reached) >= max(3, 4 * len(overdue))
        missed = {n for n, run in lacking.items() if expected and (n in overdue or run.is_fatal)}
        unobserved = len(made) - len(reached) - len(missed)
        statistics[milestone] = approx((len(reached), len(missed), unobserved, p50, p95))
        if expected and not milestone.startswith("resource:"):
            listed = lacking if unobserved <= len(reached) else missed
            gaps |= {(name, milestone, name in missed) for name in listed}

    assert {row[0]: row[1:6] for row in lake.query("milestone_times").rows()} == statistics
    found = lake.sql("SELECT run_name, milestone, is_missed FROM gaps JOIN runs USING (run_id)")
    assert gaps and sorted(found.rows()) == sorted(gaps)


def test_chain_finds_what_follows_a_crowd_of_racing_services():
    rng, logs = random.Random(1), {}
    for number in range(20):
        crowd = sorted((10 + 5 * rng.random(), allocated(f"shop/s{n}")) for n in range(150))
        records = [(2, SERVING), (2, CREATED), *crowd, (20, group("a.io")), (30, group("b.io"))]
        logs[f"{number}.log"] = log(*records, pid=number + 1)
    ends = fleet(logs).query("phase_times")["to_milestone"].to_list()
    assert [name.rstrip("0123456789") for name in ends[:2]] == ["serving", "service:shop/s"]
    assert ends[2:] == ["group:a.io", "group:b.io"]
