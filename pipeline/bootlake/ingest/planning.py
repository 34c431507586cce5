"""Decide what has to be read, and share it out in tasks."""

import hashlib
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from bootlake.ingest.options import Options
from bootlake.ingest.tasks import Known, Task, Unit
from bootlake.read import rotation, sidecars
from bootlake.read.entries import Entry
from bootlake.schema import RUNS, SOURCES, STREAMS
from bootlake.store.transaction import Transaction

# Each task makes one part of each table and one commit, so large jobs get large tasks.
_TASKS_A_WORKER, _MAX_TASK_BYTES = 2, 128 << 20
_PACKED, _PACKING_RATIO = (".gz", ".tgz", ".zst", ".xz", ".bz2", ".zip"), 8
_BYTES_A_FILE = 4096  # opening a file costs about as much as parsing this


@dataclass
class Plan:
    tasks: list[Task]
    unchanged: pl.DataFrame  # rows of `_streams`


def plan(
    transaction: Transaction, found: list[Entry], above: list[Entry], options: Options, workers: int
) -> Plan:
    index = sidecars.Index([*above, *found])
    settings = repr((options.about_time, sorted(options.labels.items()), options.label_from))
    units = [
        _unit(family, index.of(family[-1].path), settings) for family in rotation.families(found)
    ]
    unchanged = STREAMS.frame()
    if not options.force:
        signatures = pl.Series([unit.signature for unit in units], dtype=pl.String).implode()
        unchanged = transaction.read(
            STREAMS, pl.col("signature").is_in(signatures) & ~pl.col("failed")
        )
        settled = set(unchanged["signature"])
        units = [unit for unit in units if unit.signature not in settled]
    known = {} if options.force else _known(transaction, units, options)
    tasks = []
    for share in _shares(units, options.batch_bytes, workers):
        sizes = known.keys() & {unit.size for unit in share}
        own = {digest: file for size in sizes for digest, file in known[size].items()}
        tasks.append(Task(share, options, own, transaction.stage))
    return Plan(tasks, unchanged)


def _unit(family: list[Entry], beside: sidecars.Sidecars, settings: str) -> Unit:
    files = [*family, *map(beside.__getitem__, sorted(beside))]
    text = "\n".join([settings, str(family[-1].named), *[entry.fingerprint for entry in files]])
    size = sum([entry.size for entry in family])
    return Unit(family, beside, hashlib.sha256(text.encode()).hexdigest()[:20], size)


def _known(
    transaction: Transaction, units: list[Unit], options: Options
) -> dict[int, dict[str, Known]]:
    """By size and digest, the files parsed before whose bytes these units may share."""
    if not units or not transaction.parts(SOURCES):
        return {}
    sizes = pl.Series([unit.size for unit in units]).unique().implode()
    sources = transaction.read(SOURCES, pl.col("bytes").is_in(sizes) & (pl.col("status") == "ok"))
    if sources.is_empty():
        return {}
    alone = (pl.col("time_options") == options.about_time) & pl.col("family_digests").is_null()
    streams = transaction.read(
        STREAMS, pl.col("path").is_in(sources["path"].implode()) & alone, ["path"]
    )
    guessed = transaction.read(
        RUNS, pl.col("year_from").is_in(["path", "sidecar", "mtime"]), ["run_id"]
    )
    guessed_ids = set(guessed["run_id"])
    known: dict[int, dict[str, Known]] = {}
    for source in sources.join(streams, "path", "semi").iter_rows(named=True):
        firm = guessed_ids.isdisjoint(source["run_ids"])
        known.setdefault(source["bytes"], {})[source["digest"]] = Known(source, firm)
    return known


def _shares(units: list[Unit], batch_bytes: int, workers: int) -> Iterator[list[Unit]]:
    weights = [
        unit.size * (_PACKING_RATIO if unit.files[0].path.endswith(_PACKED) else 1) + _BYTES_A_FILE
        for unit in units
    ]
    total = sum(weights)
    size = max(batch_bytes, min(_MAX_TASK_BYTES, total // (_TASKS_A_WORKER * workers) + 1))
    count = -(-total // size)
    count += -count % workers if count > workers else 0  # so that no worker ends alone
    parts = [8] * count
    if count > workers:
        # The first task runs in the process that also commits. Being the largest, it leaves that
        # worker the last task, which is the smallest: so all end together.
        parts[0], parts[-workers:], parts[-1] = 10, [5] * workers, 2
    ends = list(accumulate(parts))
    share: list[Unit] = []
    done = filled = 0
    for unit, weight in zip(units, weights, strict=True):
        share.append(unit)
        filled += weight
        if (passed := bisect(ends, filled * ends[-1] // total)) > done:
            yield share
            share, done = [], passed
