"""How long each command that reads takes, as a whole process, on 60,000 runs and on the samples."""

from functools import partial

from benchmarks.measuring import (
    BOOTLAKE,
    ROOT,
    WORK,
    emptied,
    interleaved,
    large_store,
    print_table,
    run,
)
from bootlake import Lake


def main() -> None:
    samples, large, out = Lake(emptied(WORK / "store")), Lake(large_store()), WORK / "out"
    samples.ingest(ROOT / "data" / "samples")
    last_day = large.sql("SELECT max(run_date) FROM runs").item()
    on_large = ("--store", str(large.path), "--until", str(last_day))
    commands = {
        "--help": ("--help",),
        "a query on the samples": ("query", "milestone_times", "--store", str(samples.path)),
        **{name: ("query", name, "--format", "csv", *on_large) for name in large.queries()["name"]},
        "show": ("show", "run-059999", *on_large),
        "check": ("check", *on_large),
        "export": ("export", str(out), *on_large),
        "report": ("report", "-o", str(out / "report.html"), *on_large),
    }
    costs = interleaved(
        3, {n: partial(run, *BOOTLAKE, *words, statuses=(0, 4)) for n, words in commands.items()}
    )
    base = costs["a query on the samples"].wall_s
    print_table(
        ("", "wall s", "CPU s", "peak MB", "ratio to the samples"),
        [(name, *cost, cost.wall_s / base) for name, cost in costs.items()],
    )
    print(f"the report has {(out / 'report.html').stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
