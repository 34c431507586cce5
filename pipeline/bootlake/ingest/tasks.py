"""What goes to a worker, and what comes back. Both are pickled when the worker is a process."""

import hashlib
from concurrent.futures import CancelledError
from pathlib import Path
from threading import Event
from typing import NamedTuple

import polars as pl

from bootlake.ci.sidecars import Sidecars
from bootlake.ingest.options import Options
from bootlake.ingest.spool import Spool
from bootlake.read.files import InputFile
from bootlake.schema import Row
from bootlake.store.manifest import Part


class Input(NamedTuple):
    """A file, an archive or a rotated family: it is read again whole if any of it changes."""

    files: list[InputFile]
    sidecars: Sidecars
    signature: str
    size: int


def signature(files: list[InputFile], beside: Sidecars, settings: str) -> str:
    """An upgrade knows an unchanged input by this, so the recipe must never change."""
    every_file = [*files, *(beside[name] for name in sorted(beside))]
    text = "\n".join([settings, str(files[-1].named), *(file.fingerprint for file in every_file)])
    return hashlib.sha256(text.encode()).hexdigest()[:20]


class KnownFile(NamedTuple):
    """A file that has been parsed before."""

    source: Row  # its row of `sources`
    year_is_firm: bool  # no other path or time of a file could improve on it


class Task(NamedTuple):
    inputs: list[Input]
    options: Options
    known: dict[int, dict[str, KnownFile]]  # by size and digest
    stage: Path


class StagedRuns(NamedTuple):
    """What one component has found in a task. A part can hold a run only once."""

    copies: pl.DataFrame  # `Found.runs`, with `source_ids` and `has_parts`
    parts: list[Part]  # the rows of one copy of each run
    facts: pl.DataFrame  # of those copies
    other_events: Spool  # the events of the other copies


class StagedBuilds(NamedTuple):
    """The builds in whose folders a task's files lie."""

    folders: pl.DataFrame  # rows of `_build_folders`
    folder_of: dict[str, str]  # for the path of each log
    warnings: dict[str, tuple[str, str]]  # a path and what is amiss, by what it is about


class Staged(NamedTuple):
    """The result of a task. Its frames are described in `ledger.py`."""

    runs: dict[str, StagedRuns]  # by the component's name
    files: pl.DataFrame
    labels: pl.DataFrame
    inputs: pl.DataFrame
    builds: StagedBuilds


def cancel_if(stop: Event) -> None:
    """A task in this process cannot be killed, so it looks now and then whether to stop."""
    if stop.is_set():
        raise CancelledError
