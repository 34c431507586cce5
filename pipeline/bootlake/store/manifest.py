"""`manifest.json`: the list of the parts that make up the store."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

from bootlake.errors import DamageError, StoreError
from bootlake.schema import FORMAT_VERSION, Row, Table, tables_of_format

FILE_NAME = "manifest.json"


class Part(NamedTuple):
    """An immutable Parquet file. One part of a table holds all of a run's rows in that table."""

    table: str
    name: str
    rows: int
    bytes: int
    sha256: str
    parser_version: int | None  # of every run in it; None for tables that are not parsed
    # The UTC dates on which its runs began, if its table has an `owner`. None where unknown.
    first_date: date | None = None
    last_date: date | None = None

    @property
    def path(self) -> str:
        return f"{self.table}/{self.name}"

    def may_hold(self, dates: Collection[date]) -> bool:
        """Whether it can have rows of a run that began on one of these dates."""
        if self.first_date is None or self.last_date is None:
            return True
        return any(self.first_date <= each <= self.last_date for each in dates)


@dataclass(frozen=True)
class Manifest:
    generation: int = 0
    parts: tuple[Part, ...] = ()
    format_version: int = FORMAT_VERSION

    def of(self, table: Table) -> list[Part]:
        return [part for part in self.parts if part.table == table.name]

    def to_json(self) -> str:
        parts = [part._asdict() for part in self.parts]
        document = {
            "format_version": self.format_version,
            "generation": self.generation,
            "parts": parts,
        }
        return json.dumps(document, indent=1, default=str) + "\n"


Snapshot = tuple[Path, Manifest]  # a committed tree, and the list of its parts


def load(tree: Path) -> Manifest:
    """Raises `FileNotFoundError` if `tree` has no manifest."""
    path = tree / FILE_NAME
    try:
        document = json.loads(path.read_bytes())
        if (version := document["format_version"]) > FORMAT_VERSION:
            raise StoreError(
                f"the store at {tree.parent} has format version {version}, which is newer than "
                f"this bootlake reads ({FORMAT_VERSION})",
                "upgrade bootlake; the store has not been touched",
            )
        parts = tuple(map(_part, document["parts"]))
        tables = {table.name for table in tables_of_format(version)}
        if {part.table for part in parts} != tables or any("/" in part.name for part in parts):
            raise ValueError("its parts are not those of a store")
        return Manifest(int(document["generation"]), parts, version)
    except (ValueError, KeyError, TypeError) as error:
        raise DamageError(f"{path} is damaged: {type(error).__name__}: {error}") from error


def _part(fields: Row) -> Part:
    part = Part(**fields)
    first, last = (fields.get(name) for name in ("first_date", "last_date"))
    return part._replace(
        rows=int(part.rows),
        bytes=int(part.bytes),
        first_date=first and date.fromisoformat(first),
        last_date=last and date.fromisoformat(last),
    )
