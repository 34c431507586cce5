"""What cohorts cost: the same 7,500 clusters as one job, and as 50."""

from functools import partial

from benchmarks.measuring import BOOTLAKE, WORK, emptied, interleaved, print_table, run
from benchmarks.scenarios import Change, write_fleet
from bootlake import Lake

DAYS, RUNS_A_DAY = 15, 500
JOB_PATTERNS = {1: r"/(?P<job>run)-\d+/", 50: r"/run-(?P<job>\d\d)\d/"}
COMMANDS = {"check": ("check",), "export": ("export", str(WORK / "out"))}


def main() -> None:
    folder = emptied(WORK / "cohorts")
    change = Change(DAYS - 1, slower={"group:cilium.io": 1.7})
    until = write_fleet(folder / "logs", 1, DAYS, RUNS_A_DAY, change)
    entrants = {}
    for job_count, pattern in JOB_PATTERNS.items():
        lake = Lake(folder / f"store-{job_count}")
        lake.ingest(folder / "logs", label_from=pattern)
        found = lake.check(until=until).findings.filter(finding="slower")["cohort"].n_unique()
        if found != job_count:
            raise SystemExit(f"check found the slowdown in {found} of {job_count} jobs")
        for name, words in COMMANDS.items():
            command = (*BOOTLAKE, *words, "--store", str(lake.path), "--until", until)
            entrants[f"{name} {job_count}"] = partial(run, *command, statuses=(0, 4))
    costs = interleaved(5, entrants)
    times = {name: [costs[f"{name} {n}"].wall_s for n in JOB_PATTERNS] for name in COMMANDS}
    print_table(
        ("", "one job, s", "50 jobs, s", "ratio"),
        [(name, one, many, many / one) for name, (one, many) in times.items()],
    )


if __name__ == "__main__":
    main()
