"""Decide what has to be read, and share it out in tasks."""

import math
from typing import NamedTuple

import polars as pl

from bootlake.ci import sidecars
from bootlake.ingest import known_files, routing, upgrading
from bootlake.ingest.options import Options
from bootlake.ingest.tasks import Input, Task, signature
from bootlake.read import rotation
from bootlake.read.files import InputFile
from bootlake.schema import INPUTS
from bootlake.store.transaction import Transaction

# Each task makes one part of each table and one commit, so large jobs get large tasks.
_MAX_TASK_BYTES = 128 << 20
_PACKED, _PACKING_RATIO = (".gz", ".tgz", ".zst", ".xz", ".bz2", ".zip"), 8
_SMALL_BYTES = 256 << 10
_BYTES_A_FILE = 4096  # opening a file costs about as much as parsing this


class Plan(NamedTuple):
    tasks: list[Task]
    unchanged: pl.DataFrame  # the stored rows of the inputs that need no reading
    build_paths: list[str]  # the folders that have sidecars
    earlier: upgrading.Earlier | None


def plan(
    transaction: Transaction,
    found: list[InputFile],
    above: list[InputFile],
    options: Options,
    workers: int,
) -> Plan:
    """`above` are the sidecars in the folders that hold what was `found`."""
    index = sidecars.Index([*above, *found])
    settings = options.settings()
    inputs = [
        _input(files, index.of(files[-1].path), settings) for files in rotation.families(found)
    ]
    unchanged, known = INPUTS.frame(), {}
    if not options.force:
        stored = transaction.lookup(INPUTS, "signature", [each.signature for each in inputs])
        unchanged = stored.filter(~pl.col("failed"))
        settled = set(unchanged["signature"])
        inputs = [each for each in inputs if each.signature not in settled]
        known = known_files.by_size_and_digest(transaction, inputs, options)
    tasks = []
    for share in _equal_shares(inputs, options.batch_bytes, workers):
        own = {each.size: known[each.size] for each in share if each.size in known}
        tasks.append(Task(share, options, own, transaction.stage))
    return Plan(tasks, unchanged, index.folders, upgrading.earlier(transaction, inputs, options))


def _input(files: list[InputFile], beside: sidecars.Sidecars, settings: str) -> Input:
    return Input(
        files, beside, signature(files, beside, settings), sum(file.size for file in files)
    )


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
    ratio = _PACKING_RATIO if each.files[0].path.endswith(_PACKED) else 1
    # Asking whose each small file is would take longer than it saves.
    owner = routing.owner_of(each.files[-1].path) if each.size > _SMALL_BYTES else None
    return round(each.size * ratio * (owner.cost if owner else 1)) + _BYTES_A_FILE
