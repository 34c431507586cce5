"""What a nightly ingest costs once the store holds much, and how many files a year leaves."""

import shutil
from pathlib import Path

from benchmarks import scenarios
from benchmarks.measuring import (
    BOOTLAKE,
    WORK,
    Cost,
    emptied,
    fleet,
    ingest,
    interleaved,
    large_store,
    print_table,
    run,
)
from bootlake import Lake


def one_night(onto: Path | None) -> Cost:
    store, night = emptied(WORK / "store"), fleet("--runs", "200", "--nights", "1", "--seed", "2")
    if onto:
        shutil.copytree(onto, store)
    return run(*BOOTLAKE, "ingest", night, "--store", store)


def most_files_in_a_year() -> int:
    logs, lake, most = emptied(WORK / "year"), Lake(emptied(WORK / "store")), 0
    scenarios.write_fleet(logs, 1, 365, 5, scenarios.Change())
    for night in sorted(logs.iterdir()):
        lake.ingest(night)
        most = max(most, *lake.info()["file_count"])
    lake.verify()
    return most


def main() -> None:
    logs, store, large = fleet(), WORK / "store", large_store()
    costs = interleaved(
        5,
        {
            "first": lambda: ingest(logs, store),
            "again": lambda: run(*BOOTLAKE, "ingest", logs, "--store", store),
            "empty": lambda: one_night(None),
            "large": lambda: one_night(large),
        },
    )
    first, again, empty, large_s = (cost.wall_s for cost in costs.values())
    print_table(
        ("", "wall s", "against s", "ratio"),
        [
            ("6,000 unchanged logs, against their first ingest", again, first, again / first),
            ("200 logs onto 60,000 runs, against none", large_s, empty, large_s / empty),
        ],
    )
    print(f"most files in a table during 365 nightly ingests: {most_files_in_a_year()}")


if __name__ == "__main__":
    main()
