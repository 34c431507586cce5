"""Run whole processes, and report what they cost as ratios within one benchmark."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple

import duckdb
import psutil

ROOT = Path(__file__).parent.parent
WORK = Path(os.environ.get("BENCH_DIR", ROOT / "out" / "bench"))  # fleets are kept here
BOOTLAKE = (sys.executable, "-m", "bootlake")
TEN_TIMES = ("--runs", "60000", "--nights", "300")
_COUNTED = {
    "runs": ("runs", "true"),
    "records": ("events", "true"),
    "traces": ("traces", "true"),
    "steps": ("trace_steps", "NOT is_span"),
    "nested_spans": ("trace_steps", "is_span"),
    "allocations": ("allocations", "true"),
}


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def run(*command: str | Path, statuses: tuple[int, ...] = (0,)) -> Cost:
    """The cost of a process and its children."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+") as errors, ThreadPoolExecutor(1) as watcher:
        before, start = os.times(), time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=env)
        peak = watcher.submit(_peak_bytes, psutil.Process(process.pid))
        status = process.wait()
        wall_s, after = time.perf_counter() - start, os.times()
        if status not in statuses:
            errors.seek(0)
            sys.exit(f"{command} ended with status {status}:\n{errors.read()}")
    return Cost(wall_s, sum(after[2:4]) - sum(before[2:4]), peak.result() / 1e6)


def _peak_bytes(process: psutil.Process) -> int:
    """Resident memory of all its processes together, shared libraries counted in each."""
    peak, family = 0, [process]
    with suppress(psutil.NoSuchProcess):
        for tick in count():
            if tick % 25 == 0:
                family = [process, *process.children()]
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.01)
    return peak


def interleaved(rounds: int, entrants: Mapping[str, Callable[[], Cost]]) -> dict[str, Cost]:
    """The medians of each entrant. They take turns, so a noisy minute falls on all alike."""
    results = [{name: entrant() for name, entrant in entrants.items()} for _ in range(rounds)]
    return {
        name: Cost(*map(median, zip(*(result[name] for result in results), strict=True)))
        for name in entrants
    }


def fleet(*options: str) -> Path:
    """The logs that `make_fleet.py` writes with these options. They are made once."""
    folder = WORK / ("fleet" + "".join(options))
    if not (folder / "truth.json").exists():
        script = ROOT / "benchmarks" / "make_fleet.py"
        run(sys.executable, script, ROOT / "data" / "samples", emptied(folder) / "logs", *options)
    return folder / "logs"


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def ingest(logs: Path, store: Path) -> Cost:
    """Ingest into a new store, and compare its rows with the generator's own counts."""
    cost = run(*BOOTLAKE, "ingest", logs, "--store", emptied(store))
    truth = json.loads((logs.parent / "truth.json").read_text())
    for name, (table, where) in _COUNTED.items():
        files = [str(path) for path in (store / "current" / table).iterdir()]
        sql = f"SELECT count(*) FROM read_parquet(?) WHERE {where}"
        if (rows := duckdb.execute(sql, [files]).fetchall()[0][0]) != truth[name]:
            sys.exit(f"{store} has {rows} {name}, but the generator wrote {truth[name]}")
    return cost


def large_store() -> Path:
    """A store of 60,000 runs. It is made once."""
    if not (store := WORK / "large-store").exists():
        ingest(fleet(*TEN_TIMES), WORK / "store")
        (WORK / "store").rename(store)
    return store


def size_mb(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    cells = [[f"{c:.2f}" if isinstance(c, float) else str(c) for c in r] for r in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *others in cells:
        print(first.ljust(widths[0]), *map(str.rjust, others, widths[1:]), sep="  ")
    print(flush=True)
