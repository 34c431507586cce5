"""What goes to a worker, and what comes back. Both are pickled when the worker is on Dask."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import NamedTuple

from bootlake.ingest.copies import Copy
from bootlake.ingest.options import Options
from bootlake.read.entries import Entry
from bootlake.read.sidecars import Sidecars
from bootlake.schema import Row
from bootlake.store.manifest import Part


class Unit(NamedTuple):
    """A file, an archive or a rotation family: it is read again whole if any of it changes."""

    files: list[Entry]
    sidecars: Sidecars
    signature: str
    size: int


class Known(NamedTuple):
    """A file that has been parsed before."""

    source: Row
    year_is_firm: bool  # no other path or time of a file could improve on it


class Task(NamedTuple):
    units: list[Unit]
    options: Options
    known: dict[str, Known]  # by digest
    stage: Path


class Twin(NamedTuple):
    """A file that was not parsed, because its bytes are known."""

    source: Row
    name: str
    labels: dict[str, str]


@dataclass
class Staged:
    groups: list[list[Part]] = field(default_factory=list)  # no run is twice in one group
    copies: list[Copy] = field(default_factory=list)
    twins: list[Twin] = field(default_factory=list)
    sources: list[Row] = field(default_factory=list)
    streams: list[Row] = field(default_factory=list)

    def joined(self, other: "Staged") -> "Staged":
        for copy in other.copies:
            copy.group = None if copy.group is None else copy.group + len(self.groups)
        return Staged(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))
