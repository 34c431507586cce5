"""Which files of a store can be trusted, whatever has become of its manifest."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from bootlake.errors import DamageError, StoreError, cause
from bootlake.schema import ALL_TABLES, Table, tables_of_format
from bootlake.store import inspection, manifest, parts, spares
from bootlake.store.inspection import Fault
from bootlake.store.layout import Layout
from bootlake.store.manifest import Manifest, Part


@dataclass
class Survey:
    tree: Path
    listed: Manifest  # with no parts, if the manifest is lost
    faults: list[Fault] = field(default_factory=list)
    sound: list[Part] = field(default_factory=list)
    unsound: list[Part] = field(default_factory=list)  # damaged, or no part of the store
    spares: list[tuple[Table, Path]] = field(default_factory=list)  # of damaged or missing parts
    incomplete: set[Table] = field(default_factory=set)  # the tables that have lost rows

    def manifest_of(self, own: list[Part]) -> Manifest:
        return Manifest(self.listed.generation, tuple(own), self.listed.format_version)


def survey(layout: Layout) -> Survey:
    try:
        found = Survey(*layout.require())
    except DamageError as error:
        tree = layout.next if layout.is_between_renames() else layout.current
        version = max(each.since_format for each in ALL_TABLES if (tree / each.name).is_dir())
        found, path = Survey(tree, Manifest(format_version=version)), tree / manifest.FILE_NAME
        found.faults.append((path, str(error).removeprefix(f"{path} is ")))
    for table in tables_of_format(found.listed.format_version):
        _add_table(found, table, layout)
    return found


def _add_table(found: Survey, table: Table, layout: Layout) -> None:
    folder = found.tree / table.name
    expected = {part.name: part for part in found.listed.of(table)}
    names = {path.name for path in folder.glob("*.parquet")}
    for name in sorted(names | expected.keys()):
        path, entry = folder / name, expected.get(name)
        part, fault = _examined(path, table, entry, found.listed) if name in names else (None, None)
        # A manifest that lists what is not there may be older than the files, or be damaged.
        if part and not entry and expected and expected.keys() <= names:
            part, fault = None, inspection.STRAY
        if part:
            found.sound.append(part)
        elif name in names:
            found.unsound.append(Part(table.name, name, 1, 0, "", None))
        else:
            fault = "missing"
        if not part and entry and entry.rows:
            if spare := spares.find(layout, entry):
                found.spares.append((table, spare))
                fault = f"{fault}; its spare copy is sound"
            else:
                found.incomplete.add(table)
        if fault:
            found.faults.append((path, fault))


def _examined(
    path: Path, table: Table, entry: Part | None, listed: Manifest
) -> tuple[Part | None, str | None]:
    """The part that a file is, if it is one, and what is wrong with it or with its `entry`."""
    name = parts.NAME.fullmatch(path.name)
    named_checksum = name["checksum"] if name else None
    try:
        digest = parts.checksum(path)
        is_proven = digest[:16] == named_checksum or digest in (p.sha256 for p in listed.of(table))
        if not is_proven and (entry or named_checksum):
            return None, "its checksum is not that with which it was written"
        if not is_proven and (listed.parts or not name):
            return None, inspection.STRAY
        if parts.scan([path]).collect_schema() != table.schema:
            return None, "its columns are not the table's"
        if is_proven:
            rows = parts.scan([path]).select(pl.len()).collect().item()
        else:
            rows = sum(batch.height for batch in parts.batches(path, table))
    except PermissionError as error:
        raise StoreError(f"cannot read {path}: {cause(error)}") from error
    except (OSError, StoreError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        return None, cause(error.__cause__ or error)
    part = Part(table.name, path.name, rows, path.stat().st_size, digest, parser_version=None)
    if not is_proven:
        return part, "kept, since it can be read; only the manifest had its checksum"
    if not entry:
        return part, "kept, though the manifest lacks it" if listed.parts else None
    part = entry._replace(rows=part.rows, bytes=part.bytes, sha256=digest)
    return part, None if part == entry else "kept; it is sound, and the manifest is wrong about it"
