"""Decide what has to be read, and share it out in tasks. A task and its result can be pickled."""

import hashlib
import math
from collections.abc import Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from threading import Event
from typing import NamedTuple

import polars as pl

from bootlake.ci import sidecars
from bootlake.facts import edits
from bootlake.facts.builds import Folder
from bootlake.ingest import choosing
from bootlake.ingest.copies import Copy, Reading
from bootlake.ingest.options import Options
from bootlake.read import rotation
from bootlake.read.files import PACKED, InputFile
from bootlake.schema import COPIES, INPUTS, Row
from bootlake.store.manifest import Part
from bootlake.store.transaction import Transaction

# Each task makes one part of each table and one commit, so large jobs get large tasks.
_MAX_TASK_BYTES = 128 << 20
_PACKING_RATIO = 8
_SMALL_BYTES = 256 << 10
_BYTES_A_FILE = 4096  # opening a file costs about as much as parsing this


class Input(NamedTuple):
    """A file, an archive or a rotated family: it is read again whole if any of it changes."""

    files: list[InputFile]
    sidecars: sidecars.Sidecars
    live_path: str
    signature: str
    size: int

    @property
    def path(self) -> str:
        return self.files[-1].path


class Earlier(NamedTuple):
    """What has been read at one live path."""

    sizes: set[int]
    source_ids: dict[str, set[str]]  # by digest
    known: set[tuple[str, str]]  # each `family` and `read_with` that would give the same again


class Task(NamedTuple):
    inputs: list[Input]
    options: Options
    earlier: dict[str, Earlier]
    stage: Path


class StagedRuns(NamedTuple):
    """What one component has found in a task. A part can hold a run only once."""

    copies: pl.DataFrame  # `Found.runs`, with `has_parts`
    parts: list[Part]  # the rows of one copy of each run
    facts: pl.DataFrame  # of those copies
    other_events: list[Path]  # of the other copies, for `read_back`


NOTHING = StagedRuns(
    pl.DataFrame(schema={"copy": pl.Int64, "has_parts": pl.Boolean}), [], pl.DataFrame(), []
)


class Staged(NamedTuple):
    """The result of a task."""

    runs: dict[str, StagedRuns]  # by the component's name
    readings: list[Reading]
    folders: list[Folder]
    files: list[Row]  # of `sources`, with `input` and `is_damaged`
    inputs: list[Row]  # of `_inputs`
    warnings: dict[str, tuple[str, str]]  # a path and what is amiss, by what it is about

    @property
    def arrived(self) -> list[Copy]:
        """The copies that the task has parsed."""
        return [copy for reading in self.readings for copy in reading.copies or ()]


class Plan(NamedTuple):
    tasks: list[Task]
    unchanged: pl.DataFrame  # the stored rows of the inputs that need no reading
    build_paths: list[str]  # the folders that have sidecars
    with_pruned: set[str]  # see `_with_pruned`


def plan(
    transaction: Transaction,
    found: list[InputFile],
    around: list[InputFile],
    options: Options,
    workers: int,
) -> Plan:
    """The sidecars of what was `found` are among the files `around`."""
    index, settings, inputs = sidecars.Index(around), options.settings(), []
    for live_path, files in rotation.by_live_path(found).items():
        beside, size = index.of(files[-1].path), sum(file.size for file in files)
        inputs.append(Input(files, beside, live_path, _signature(files, beside, settings), size))
    unchanged, with_pruned = INPUTS.frame(), set[str]()
    if not options.force:
        stored = transaction.lookup(INPUTS, "signature", [each.signature for each in inputs])
        unchanged = stored.filter(~pl.col("failed"))
        settled = set(unchanged["signature"])
        inputs = [each for each in inputs if each.signature not in settled]
        with_pruned = _with_pruned(transaction, inputs, options)
    tasks = [
        Task(own, options, _earlier(transaction, own), transaction.stage)
        for own in _equal_shares(inputs, options.batch_bytes, workers)
    ]
    return Plan(tasks, unchanged, index.folders, with_pruned)


def _signature(files: list[InputFile], beside: sidecars.Sidecars, settings: str) -> str:
    """An upgrade knows an unchanged input by this, so the recipe must never change."""
    every_file = [*files, *(beside[name] for name in sorted(beside))]
    text = "\n".join([settings, str(files[-1].named), *(file.fingerprint for file in every_file)])
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _earlier(transaction: Transaction, inputs: Sequence[Input]) -> dict[str, Earlier]:
    """At the live paths of these inputs, and inside them."""
    live_path, found = pl.col("live_path"), dict[str, Earlier]()
    is_here = live_path.is_in([each.live_path for each in inputs])
    is_inside = live_path.str.split("!/").list.first().is_in([each.path for each in inputs])
    columns = pl.col("live_path", "family", "read_with", "year_from", "spans")
    copies = transaction.read(COPIES, is_here | is_inside, columns)
    for path, family, read_with, year_from, spans in copies.iter_rows():
        own = found.setdefault(path, Earlier(set(), {}, set()))
        if year_from != "mtime":  # the same bytes can come with a better time
            own.known.add((family, read_with))
        for span in spans:
            own.sizes.add(span["bytes"])
            own.source_ids.setdefault(span["digest"], set()).add(span["source_id"])
    return found


def _with_pruned(transaction: Transaction, inputs: Sequence[Input], options: Options) -> set[str]:
    """The paths of the inputs that an older release has read as they are, and pruned a run of.

    Up to format 3, such a run left nothing but its id, which today's reader may not give again.
    """
    is_old = pl.col("read_with") != options.about_reading
    paths = [file.path for each in inputs for file in each.files]
    old = transaction.lookup(INPUTS, "path", paths, is_old).explode("run_ids").drop_nulls("run_ids")
    pruned = edits.pruned(transaction, old["run_ids"].to_list())
    pruned -= set(transaction.lookup(COPIES, "run_id", pruned)["run_id"])
    old = old.filter(pl.col("run_ids").is_in(list(pruned)))
    signatures = set(old["signature"])
    return {
        each.path
        for read_with in set(old["read_with"])
        for each in inputs
        for files in (each.files, *([file] for file in each.files))  # it may not have joined them
        if _signature(files, each.sidecars, options.settings(read_with)) in signatures
    }


def _equal_shares(inputs: list[Input], batch_bytes: int, workers: int) -> list[list[Input]]:
    """The inputs in their order, in shares of about equal work."""
    work = [_bytes_to_parse(each) for each in inputs]
    total = sum(work)
    rounds = math.ceil(total / (workers * _MAX_TASK_BYTES))  # in each, every worker has a task
    count = min(rounds * workers, math.ceil(total / batch_bytes))
    shares: dict[int, list[Input]] = {}
    done = 0
    for each, own in zip(inputs, work, strict=True):
        shares.setdefault(done * count // total, []).append(each)
        done += own
    return list(shares.values())


def _bytes_to_parse(each: Input) -> int:
    ratio = _PACKING_RATIO if each.files[0].path.endswith(PACKED) else 1
    # Asking whose each small file is would take longer than it saves.
    owner = choosing.owner_of(each.path) if each.size > _SMALL_BYTES else None
    return round(each.size * ratio * (owner.cost if owner else 1)) + _BYTES_A_FILE


def cancel_if(stop: Event) -> None:
    """A task in this process cannot be killed, so it looks now and then whether to stop."""
    if stop.is_set():
        raise CancelledError


def read_back(path: Path) -> pl.DataFrame:
    with path.open("rb") as file:
        return pl.read_ipc(file)
