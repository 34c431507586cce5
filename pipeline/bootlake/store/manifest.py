"""`manifest.json`: the list of the parts that make up the store."""

import json
import re
import zlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

from bootlake.errors import DamageError, StoreError
from bootlake.schema import FORMAT_VERSION, Row, Table, tables_of_format

FILE_NAME = "manifest.json"
_DAMAGE = (ValueError, KeyError, TypeError, AttributeError)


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
    rules: str | None = None  # a hash of those by which its events were read

    def of(self, table: Table) -> list[Part]:
        return [part for part in self.parts if part.table == table.name]

    def to_json(self) -> str:
        parts = [part._asdict() | {"dates_crc": _dates_crc(part)} for part in self.parts]
        document = {
            "format_version": self.format_version,
            "generation": self.generation,
            "rules": self.rules,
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
        if {part.table for part in parts} != tables:
            raise ValueError("its parts are not those of a store")
        return Manifest(int(document["generation"]), parts, version, document.get("rules"))
    except _DAMAGE as error:
        raise DamageError(f"{path} is damaged: {type(error).__name__}: {error}") from error


def salvaged(tree: Path) -> tuple[Part, ...]:
    """The entries that can still be read in a damaged manifest."""
    path, found = tree / FILE_NAME, []
    for entry in re.findall(rb"\{[^{}]*\}", path.read_bytes()) if path.is_file() else ():
        with suppress(*_DAMAGE):
            found.append(_part(json.loads(entry)))
    return tuple(found)


def _part(fields: Row) -> Part:
    crc, part = fields.pop("dates_crc", None), Part(**fields)
    first, last = (fields.get(name) for name in ("first_date", "last_date"))
    part = part._replace(
        rows=int(part.rows),
        bytes=int(part.bytes),
        first_date=first and date.fromisoformat(first),
        last_date=last and date.fromisoformat(last),
    )
    if "/" in part.name or not isinstance(part.parser_version, int | None):
        raise ValueError(f"its entry for {part.path} is not that of a part")
    if part.first_date and crc != _dates_crc(part):
        raise ValueError(f"its dates for {part.path} are not as they were written")
    return part


def _dates_crc(part: Part) -> int:
    """A wrong date would hide rows from a query, and no look at the opened files would show it."""
    return zlib.crc32(f"{part.first_date} {part.last_date}".encode())
