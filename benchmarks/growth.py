"""Whether a command costs what was asked of it, however much else the store or a log holds."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import crowds, long_fleet
from benchmarks.measuring import BOOTLAKE, WORK, fleet, ingest, interleaved, print_table, run
from benchmarks.month import LAST_DAY

OUT = WORK / "out"


class Case(NamedTuple):
    name: str
    words: Sequence[str | Path]
    stores: Sequence[Path]  # the small one, and the large one
    target: float


def cases() -> list[Case]:
    until, crowd_until = ("--until", str(LAST_DAY)), ("--until", crowds.UNTIL)
    last_nights = ("--since", str(long_fleet.first_day(15)), *until)
    years = [long_fleet.store(nights) for nights in (60, 600)]
    services = [crowds.shared_services(count) for count in (100, 1000)]
    chained = [crowds.chained_services(count) for count in (100, 1000)]
    calls = [crowds.failed_calls(count) for count in (5000, 20_000)]
    names = [crowds.generated_names(runs_a_day) for runs_a_day in (30, 300)]
    build = max((long_fleet.logs() / "prow" / "logs" / "kind-ha").iterdir())
    report = ("report", "-o", OUT / "report.html")
    return [
        Case("export --since, 600 nights against 60", ("export", OUT, *last_nights), years, 1.25),
        Case("report --since, likewise", (*report, *last_nights), years, 1.25),
        Case("check, likewise", ("check", *until), years, 1.25),
        Case("gate, likewise", ("gate", build, *until), years, 1.25),
        Case("check, 1,000 shared Services against 100", ("check", *crowd_until), services, 5),
        Case("check, likewise, with all in the chain", ("check", *crowd_until), chained, 5),
        Case("query webhooks, four times the failures", ("query", "webhooks"), calls, 5),
        Case("check, ten times the runs with generated names", ("check", *crowd_until), names, 10),
        Case("export, likewise", ("export", OUT, *crowd_until), names, 10),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    rounds, rows = parser.parse_args().rounds, []
    for case in cases():
        command = partial(run, *BOOTLAKE, *case.words, "--store", statuses=(0, 4))
        entrants = {store.name: partial(command, store) for store in case.stores}
        small, large = (cost.wall_s for cost in interleaved(rounds, entrants).values())
        rows.append((case.name, small, large, large / small, case.target))
    print_table(("", "small, s", "large, s", "ratio", "target"), rows)

    ingest(fleet("--big", "512"), store := WORK / "store")
    cat = partial(run, *BOOTLAKE, "cat", "big", "--store", store)
    costs = {"cat of a 512 MB log": cat(), "the same into a file": cat("-o", OUT / "big.log")}
    print_table(
        ("", "wall s", "peak MB", "target"),
        [(name, cost.wall_s, cost.peak_mb, 400) for name, cost in costs.items()],
    )


if __name__ == "__main__":
    main()
