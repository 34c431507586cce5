"""This checkout against the last release, on 60,000 runs over 150 nights and one new night."""

import argparse
import io
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import (
    BOOTLAKE,
    ROOT,
    WORK,
    Cost,
    emptied,
    fleet,
    interleaved,
    print_table,
    run,
)
from bootlake import Lake

RELEASE = "3fcd0cb"
NIGHTS, RUNS_A_NIGHT = 150, 400
_LAST_RUNS = """
SELECT is_delayed, max(run_name) AS run_name
FROM (SELECT run_id, bool_or(is_delayed) AS is_delayed FROM phases GROUP BY run_id)
JOIN runs USING (run_id) GROUP BY is_delayed ORDER BY is_delayed
"""


class Entrant(NamedTuple):
    command: tuple[str, ...]
    store: Path  # with all nights but the last


def released() -> tuple[str, ...]:
    """The command of the release, with this environment's libraries."""
    if not (folder := WORK / f"release-{RELEASE}").exists():
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(folder, filter="data")
        (folder / "queries").rename(folder / "pipeline" / "bootlake" / "queries")
    return ("env", f"PYTHONPATH={folder / 'pipeline'}", *BOOTLAKE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("only", nargs="*", help="the names of the rows to measure")
    arguments = parser.parse_args()
    logs = fleet("--runs", str((NIGHTS + 1) * RUNS_A_NIGHT), "--nights", str(NIGHTS + 1))
    *earlier, last = sorted(logs.iterdir())
    entrants = {
        "release": Entrant(released(), WORK / f"store-{RELEASE}"),
        "checkout": Entrant(BOOTLAKE, WORK / "store-checkout"),
    }
    for command, store in entrants.values():
        if not store.exists():
            run(*command, "ingest", *earlier, "--store", emptied(WORK / "store"))
            (WORK / "store").rename(store)

    def reading(*words: str) -> Callable[[Entrant], Cost]:
        options = "--until", earlier[-1].name, "--store"
        return lambda own: run(*own.command, *words, *options, own.store, statuses=(0, 4))

    def adding(*words: str | Path) -> Callable[[Entrant], Cost]:
        def measure(own: Entrant) -> Cost:
            store = shutil.copytree(own.store, emptied(WORK / "store"))
            return run(*own.command, *words, "--store", store, statuses=(0, 4))

        return measure

    def first_ingest(own: Entrant) -> Cost:
        return run(*own.command, "ingest", *earlier[:30], "--store", emptied(WORK / "store"))

    last_runs = Lake(entrants["checkout"].store).sql(_LAST_RUNS, until=earlier[-1].name)
    on_time, delayed = last_runs["run_name"]
    cases = {
        "nightly": (adding("nightly", last, "--out", WORK / "out", "--until", last.name), 0.5),
        "show": (reading("show", on_time), 0.4),
        "show, with a delay": (reading("show", delayed), 0.4),
        "check": (reading("check"), 0.6),
        "query attention": (reading("query", "attention"), 0.6),
        "query causes": (reading("query", "causes"), 0.6),
        "ingest of 30 nights": (first_ingest, 1.05),
        "ingest of the new night": (adding("ingest", last), 1.05),
    }
    rows = []
    for name, (measure, target) in cases.items():
        if name in arguments.only or not arguments.only:
            turns = {key: partial(measure, own) for key, own in entrants.items()}
            old, new = interleaved(arguments.rounds, turns).values()
            ratios = new.wall_s / old.wall_s, target, new.peak_mb / old.peak_mb
            rows.append((name, old.wall_s, new.wall_s, *ratios))
    print_table(("", "release, s", "checkout, s", "ratio", "target", "ratio of memory"), rows)


if __name__ == "__main__":
    main()
