"""How often `slower` and `gate` are right on the jobs of `histories.py`, beside Apache Otava.

The rule gets the jobs as numbers. The first job of each row also goes through a real ingest, and
`check` or `gate` must then say what the rule said.
"""

import argparse
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np

from benchmarks.histories import TARGET, Change, Noise, job
from benchmarks.history_logs import product_findings, rule_findings
from benchmarks.measuring import print_table
from bootlake.check.detector import ALL, History, slowdowns
from bootlake.tuning import tune_process


class Case(NamedTuple):
    runs: int  # a night, or at the gate
    name: str
    change: Change
    night: int
    target: int = 90  # percent


HALF, DOUBLE, QUARTER = Change(1.5), Change(2), Change(1.25)
CASES = (
    Case(1, "ten times slower", Change(10), 1),
    Case(1, "+100%", DOUBLE, 3),
    Case(1, "+50%", HALF, 7),
    Case(3, "+100%", DOUBLE, 1),
    Case(3, "+50%", HALF, 3),
    Case(3, "+25%", QUARTER, 7),
    Case(3, "2% a night", Change(growth=0.02), 14),
    Case(3, "all phases +30%", Change(1.3, is_general=True), 3),
    Case(10, "+50%", HALF, 1),
    Case(10, "+25%", QUARTER, 3),
    Case(10, "a fifth 3 times slower", Change(3, share=0.2), 3, 85),
    Case(3, "+50%, fixed after night 5", Change(1.5, fixed_after=5), 8),
)
NOISES = {
    "normal": Noise(),
    "Student's t, 4": Noise(freedom=4),
    "5% of phases stall": Noise(stall_share=0.05),
    "spells of 8%": Noise(spell_spread=0.08),
    "uneven": Noise(is_uneven=True),
}
WITH_TARGETS = ("normal", "Student's t, 4")  # the others get a fifth of the jobs
GATE_CASES = (
    *(Case(runs, "unchanged", Change(), 1) for runs in (1, 2, 3, 5, 10)),
    Case(1, "+100%", DOUBLE, 1),
    Case(1, "2.4 times slower", Change(2.4), 1),
    Case(1, "ten times slower", Change(10), 1),
    Case(3, "+100%", DOUBLE, 1),
    Case(5, "+50%", HALF, 1),
)
QUIET_NIGHTS = 14
Rule = Callable[[History], set[int]]


def ours(history: History) -> set[int]:
    return set(slowdowns(history))


def otava(history: History) -> set[int]:
    from benchmarks.otava_peer import slow_phases

    return slow_phases(history)


def scores(case: Case, seed: int) -> tuple[bool, bool, bool, bool]:
    """Whether we are right, with the first night and with the shape; and whether Otava is."""
    made = job(seed, case.runs).changed(case.change)
    history, change = made.until(case.night), case.change
    steps, theirs = slowdowns(history), otava(history)
    if change.fixed_after:
        return TARGET not in steps, True, True, TARGET not in theirs
    wanted = ALL if change.is_general else TARGET
    # Otava has no finding for all phases, so most of them will do.
    is_theirs_right = len(theirs) > 10 if change.is_general else theirs == {TARGET}
    if set(steps) != {wanted}:
        return False, False, False, is_theirs_right
    shape = "drift" if change.growth else "tail" if change.share < 1 else "step"
    is_dated = made.night(0) <= steps[wanted].since <= made.night(2)
    return True, is_dated, steps[wanted].shape == shape, is_theirs_right


def alarms(rule: Rule, runs: int, noise: Noise, seed: int) -> tuple[int, int]:
    """Of an unchanged job's nights, those with a new finding, and those with any."""
    made = job(seed, runs, noise)
    found = [rule(made.until(night)) for night in range(QUIET_NIGHTS + 1)]
    return sum(bool(now - then) for then, now in pairwise(found)), sum(map(bool, found[1:]))


def gate_history(case: Case, seed: int) -> History:
    return job(seed, 10).changed(case.change).at_the_gate(case.runs)


def is_stopped(case: Case, seed: int) -> bool:
    steps = slowdowns(gate_history(case, seed), is_gate=True)
    return bool(steps) if case.change == Change() else TARGET in steps


def through_ingest(history: History, *, is_gate: bool = False) -> str:
    """Stops the benchmark if the product does not say what the rule says."""
    expected = rule_findings(history, is_gate=is_gate)
    found = product_findings(history, is_gate=is_gate)
    if found != expected:
        raise SystemExit(f"after an ingest {found}, but on the numbers {expected}")
    return "same"


def slowdown_rows(pool: ProcessPoolExecutor, seeds: range) -> Iterator[tuple[object, ...]]:
    for case in CASES:
        right, dated, shaped, theirs = np.mean(list(pool.map(partial(scores, case), seeds)), axis=0)
        history = job(seeds[0], case.runs).changed(case.change).until(case.night)
        shares = [f"{100 * share:.0f}" for share in (right, theirs, dated / right, shaped / right)]
        if case.change.fixed_after:
            shares[2:] = "", ""
        yield case.name, case.runs, case.night, case.target, *shares, through_ingest(history)


def alarm_rows(pool: ProcessPoolExecutor, seeds: range, name: str) -> Iterator[tuple[object, ...]]:
    def rates(rule: Rule, runs: int, seeds: range) -> list[float]:
        counts = list(pool.map(partial(alarms, rule, runs, NOISES[name]), seeds))
        return list(100 * np.mean(counts, axis=0) / QUIET_NIGHTS)

    for runs in (1, 3, 10):
        own = rates(ours, runs, seeds if name in WITH_TARGETS else seeds[::5])
        yield runs, *own, rates(otava, runs, seeds[::2])[0] if name == "normal" else ""


def gate_rows(pool: ProcessPoolExecutor, seeds: range) -> Iterator[tuple[object, ...]]:
    for case in GATE_CASES:
        share = float(np.mean(list(pool.map(partial(is_stopped, case), seeds, chunksize=20))))
        ingested = through_ingest(gate_history(case, seeds[0]), is_gate=True)
        yield case.name, case.runs, 100 * share, ingested


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--workers", type=int, help="by default, one for each core")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.jobs)
    tune_process()  # the workers inherit its environment
    with ProcessPoolExecutor(arguments.workers, mp_context=get_context("spawn")) as pool:
        header = "change", "runs", "night", "target %", "right %", "Otava %", "since %", "shape %"
        print_table((*header, "ingested"), slowdown_rows(pool, seeds))
        more_seeds = range(seeds.start, seeds.start + 5 * len(seeds))
        print_table(("gate", "runs", "stopped %", "ingested"), gate_rows(pool, more_seeds))
        for name in NOISES:
            columns = f"unchanged, {name}: runs", "new in 100 nights", "standing", "Otava, new"
            print_table(columns, alarm_rows(pool, seeds, name))


if __name__ == "__main__":
    main()
