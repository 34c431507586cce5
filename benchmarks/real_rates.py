"""How often `slower` and `gate` are right on real timings, beside a plain rule.

The CSV file has the columns `job`, `day`, `run`, `phase` and `seconds`, and a row for each phase of
each run. `day` counts days of the calendar, and `run` orders the runs of a day. A night is a day
with runs. Steps are put into the histories at random, and false alarms are counted without them.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.history_logs import product_findings, rule_findings
from benchmarks.measuring import print_table
from bootlake.check.detector import ALL, History, Step, slowdowns
from bootlake.check.statistics import Flags, Floats, row_medians
from bootlake.query.selection import HISTORY_DAYS

STEPS = ((1.5, 3), (1.5, 7), (2, 2), (2, 3))  # a factor, and the night on which it is looked for
GATE_FACTORS = (2, 2.4)
FIRST_NIGHT = 15  # of those that are judged, or get a step
LAST_NIGHTS = max(night for _, night in STEPS)  # get no step
# An alarm is false if the next nights are back at the level that it calls old.
NEXT_NIGHTS, BACK = 5, 1.05
INGESTED_STEPS = 3  # of each history
Rule = Callable[[History], dict[int, Step]]


class Place(NamedTuple):
    night: int
    phase: int


class Timings(NamedTuple):
    """One job. The methods take a night by its index among the days with runs."""

    history: History

    @property
    def days(self) -> list[int]:
        return sorted(set(self.history.nights.tolist()))

    def between(self, first: int, last: int) -> Flags:
        days, nights = self.days, self.history.nights
        return (nights >= days[max(first, 0)]) & (nights <= days[last])

    def until(self, night: int, looks_back: int = HISTORY_DAYS) -> History:
        """As `check` sees it on that night."""
        return _of_rows(self.history, self.between(night - looks_back, night))

    def at_the_gate(self, night: int) -> History:
        """The first run of that night is the change."""
        history = self.until(night)
        earlier_count = (history.nights < history.nights[-1]).sum()
        return _of_rows(history, np.arange(len(history.nights)) <= earlier_count)

    def with_step(self, place: Place, factor: float) -> "Timings":
        seconds = self.history.seconds.copy()
        seconds[self.history.nights >= self.days[place.night], place.phase] *= factor
        return Timings(self.history._replace(seconds=seconds))

    def places(self, count: int) -> list[Place]:
        ends = len(self.days) - LAST_NIGHTS + 1, len(self.history.in_chain)
        drawn = np.random.default_rng(0).integers((FIRST_NIGHT, 0), ends, (count, 2))
        return [Place(*each) for each in drawn.tolist()]


def _of_rows(history: History, rows: Flags) -> History:
    return History(history.seconds[rows], history.nights[rows], history.in_chain)


def read(path: Path) -> dict[str, Timings]:
    """The jobs that are long enough. A run that lacks a phase is left out, as no log can."""
    found = {}
    for (name,), rows in pl.read_csv(path).group_by("job", maintain_order=True):
        runs = rows.pivot("phase", index=["day", "run"], values="seconds")
        runs = runs.drop_nulls().sort("day", "run")
        if runs["day"].n_unique() < FIRST_NIGHT + LAST_NIGHTS:
            print(f"{name} has too few nights with complete runs", file=sys.stderr)
            continue
        seconds = runs.drop("day", "run").to_numpy().astype(float)
        days = (runs["day"] - runs["day"][0]).to_numpy()
        found[str(name)] = Timings(History(seconds, days, np.ones(seconds.shape[1], bool)))
    if not found:
        raise SystemExit(f"{path} has no history to measure")
    return found


def plain_rule(history: History) -> dict[int, Step]:
    """The last three nights or more lie above all ten before them, and 25% over their median."""
    nights, found = np.unique(history.nights), {}
    medians = np.array([row_medians(history.seconds[history.nights == n].T) for n in nights])
    for first in range(10, len(nights) - 2):
        old, new = medians[first - 10 : first], medians[first:]
        is_high = np.median(new, axis=0) > 1.25 * np.median(old, axis=0)
        before = np.flatnonzero(np.isin(history.nights, nights[first - 10 : first]))
        now = np.flatnonzero(history.nights >= nights[first])
        for phase in np.flatnonzero(is_high & (new.min(axis=0) > old.max(axis=0))).tolist():
            found[phase] = Step("step", int(nights[first]), before, now, None)
    return found


def step_scores(rule: Rule, job: Timings, place: Place) -> list[bool]:
    """For each of `STEPS`, whether the phase is named, and whether it is dated within a night."""
    scores, right_days = [], job.days[place.night - 1 : place.night + 2]
    for factor, night in STEPS:
        step = rule(job.with_step(place, factor).until(place.night + night - 1)).get(place.phase)
        scores += [step is not None, step is not None and step.since in right_days]
    return scores


def false_alarms(rule: Rule, job: Timings) -> Iterator[tuple[bool, bool]]:
    """For each night, whether a false alarm is raised, and whether a false finding stands.

    One stands if it was false when it was raised, or would be if it were raised tonight.
    """

    def level(seconds: Floats, phase: int) -> float:
        return float(np.median(seconds.sum(axis=1) if phase == ALL else seconds[:, phase]))

    known, raised = set(rule(job.until(FIRST_NIGHT - 1))), set[int]()
    for night in range(FIRST_NIGHT, len(job.days) - NEXT_NIGHTS):
        history = job.until(night)
        steps = rule(history)
        coming = job.history.seconds[job.between(night + 1, night + NEXT_NIGHTS)]
        false = {
            phase
            for phase, step in steps.items()
            if level(coming, phase) <= BACK * level(history.seconds[step.before], phase)
        }
        raised = (raised & set(steps)) | (false - known)
        yield bool(false - known), bool(false | raised)
        known = set(steps)


def check_rows(rule: Rule, jobs: dict[str, Timings], count: int) -> Iterator[tuple[object, ...]]:
    scores = {n: [step_scores(rule, job, p) for p in job.places(count)] for n, job in jobs.items()}
    alarms = {name: list(false_alarms(rule, job)) for name, job in jobs.items()}
    for name, chosen in (*((name, [name]) for name in jobs), ("all", list(jobs))):
        shares = 100 * np.concatenate([scores[each] for each in chosen]).mean(axis=0)
        nights = np.concatenate([alarms[each] for each in chosen])
        cells = (f"{found:.0f} ({dated:.0f})" for found, dated in shares.reshape(-1, 2))
        yield name, *cells, len(nights), *100 * nights.mean(axis=0)


def gate_rows(jobs: dict[str, Timings], count: int) -> Iterator[tuple[object, ...]]:
    def found(job: Timings, night: int) -> dict[int, Step]:
        return slowdowns(job.at_the_gate(night), is_gate=True)

    unchanged = [
        bool(found(job, night))
        for job in jobs.values()
        for night in range(FIRST_NIGHT, len(job.days))
    ]
    yield "as it was", len(unchanged), 100 * np.mean(unchanged)
    for factor in GATE_FACTORS:
        stopped = [
            place.phase in found(job.with_step(place, factor), place.night)
            for job in jobs.values()
            for place in job.places(count)
        ]
        yield f"a phase {factor} times as long", len(stopped), 100 * np.mean(stopped)


def ingested_cases(job: Timings) -> Iterator[tuple[History, History, bool]]:
    """What the rule is given, what is ingested, and whether it is for `gate`.

    `check` gets every earlier night, so it has to look back as far as this benchmark does.
    """
    for place in job.places(INGESTED_STEPS):
        changed, night = job.with_step(place, 1.5), place.night + 2
        yield changed.until(night), changed.until(night, looks_back=night), False
    last = len(job.days) - 1
    yield job.until(last), job.history, False
    at_the_gate = job.with_step(place, 2).at_the_gate(place.night)
    yield at_the_gate, at_the_gate, True


def ingest_rows(jobs: dict[str, Timings]) -> Iterator[tuple[object, ...]]:
    for name, job in jobs.items():
        are_same = []
        for given, ingested, is_gate in ingested_cases(job):
            expected = rule_findings(given, is_gate=is_gate)
            found = product_findings(ingested, is_gate=is_gate)
            are_same.append(found == expected)
            if found != expected:
                print(f"{name}: after an ingest {found}, but {expected}", file=sys.stderr)
        yield name, len(are_same), sum(are_same)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timings", type=Path, help="the CSV file")
    parser.add_argument("--steps", type=int, default=200, help="for each history")
    arguments = parser.parse_args()
    jobs = read(arguments.timings)
    steps = [f"+{factor - 1:.0%}, night {night}" for factor, night in STEPS]
    for name, rule in (("bootlake", slowdowns), ("plain rule", plain_rule)):
        header = f"{name}: % found (and dated)", *steps, "nights", "false in 100", "standing"
        print_table(header, check_rows(rule, jobs, arguments.steps))
    print_table(("gate, one run", "tried", "stopped %"), gate_rows(jobs, arguments.steps))
    print_table(("ingested", "cases", "with the same findings"), ingest_rows(jobs))


if __name__ == "__main__":
    main()
