"""How often `check` is right, on seeded fleets in which one thing changed.

Each fleet has 14 baseline days and one recent day of 30 runs, and goes through a real ingest.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

from benchmarks.measuring import print_table
from benchmarks.scenarios import STEPS, Change, write_fleet
from bootlake import Lake
from bootlake.tuning import tune_process

BASELINE_DAYS, RUNS_A_DAY = 14, 30
# By the milestone that ends it, each phase of 2 s or more.
PHASES = {
    end: f"{start} -> {end}"
    for (start, _, _), (end, _, seconds) in pairwise([("start", "", 0.0), *STEPS])
    if seconds >= 2
}
ADD_ONS = [name for name, _, _ in STEPS[-3:]]
SCENARIOS = {
    "unchanged": "nothing changed, and nothing is raised",
    "slower": "a phase is 50% slower, and it alone is named",
    "message": "one run prints a new error",
    "add-on": "an add-on stopped arriving",
    "hanging": "5 of 30 servers hang",
    "no logs": "no logs arrived",
}


def is_right(scenario: str, seed: int) -> bool:
    end, add_on, day = list(PHASES)[seed % len(PHASES)], ADD_ONS[seed % 3], BASELINE_DAYS
    change = {
        "unchanged": Change(),
        "slower": Change(day, slower={end: 1.5}),
        "message": Change(day, message="failed to renew the widget lease"),
        "add-on": Change(day, without=add_on),
        "hanging": Change(day, hanging=5),
        "no logs": Change(day, no_logs=True),
    }[scenario]
    with tempfile.TemporaryDirectory() as folder:
        logs, lake = Path(folder, "logs"), Lake(Path(folder, "store"))
        until = write_fleet(logs, seed, BASELINE_DAYS + 1, RUNS_A_DAY, change)
        lake.ingest(logs, jobs=1)
        found = lake.check(until=until).findings["finding", "subject"].rows()
    return {
        "unchanged": found == [],
        "slower": found == [("slower", PHASES[end])],
        "message": ("new_message", change.message) in found,
        "add-on": ("missing", add_on) in found,
        "hanging": ("missing", "priority_classes") in found,
        "no logs": found == [("no_runs", "runs")],
    }[scenario]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fleets", type=int, default=100)
    count, rows = parser.parse_args().fleets, []
    tune_process()  # the workers inherit its environment
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for at, (scenario, meaning) in enumerate(SCENARIOS.items()):
            seeds = range(at * count, (at + 1) * count)
            rows.append((meaning, sum(pool.map(is_right, [scenario] * count, seeds)), count))
    print_table(("", "right", "of fleets"), rows)


if __name__ == "__main__":
    main()
