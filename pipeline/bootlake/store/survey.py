"""Which files of a store can be trusted, whatever has become of its manifest."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from bootlake.errors import DamageError, StoreError, cause
from bootlake.schema import ALL_TABLES, FORMAT_VERSION, FORMER_TABLES, Table, tables_of_format
from bootlake.store import inspection, manifest, parts, spares
from bootlake.store.inspection import Fault
from bootlake.store.layout import Layout
from bootlake.store.manifest import Manifest, Part


@dataclass
class Survey:
    tree: Path
    listed: Manifest  # as much of it as can be read
    is_listed_whole: bool = True
    faults: list[Fault] = field(default_factory=list)
    sound: list[Part] = field(default_factory=list)
    unsound: list[Part] = field(default_factory=list)  # damaged, or no part of the store
    spares: list[tuple[Table, Path]] = field(default_factory=list)  # of damaged or missing parts
    incomplete: set[Table] = field(default_factory=set)  # the tables that may have lost rows

    @property
    def trusts_manifest(self) -> bool:
        return self.is_listed_whole and set(self.sound) <= set(self.listed.parts)

    def manifest_of(self, own: list[Part]) -> Manifest:
        return replace(self.listed, parts=tuple(own))


def survey(layout: Layout) -> Survey:
    try:
        found = Survey(*layout.require())
    except DamageError as error:
        tree = layout.next if layout.is_between_renames() else layout.current
        version = max(each.since_format for each in ALL_TABLES if (tree / each.name).is_dir())
        listed = Manifest(parts=manifest.salvaged(tree), format_version=version)
        found, path = Survey(tree, listed, is_listed_whole=False), tree / manifest.FILE_NAME
        found.faults.append((path, str(error).removeprefix(f"{path} is ")))
    for table in (*ALL_TABLES, *FORMER_TABLES):  # a backup can bring those of another format
        _add_files(found, table)
    for table in tables_of_format(found.listed.format_version):
        _add_losses(found, table, spares.sound(layout, table))
    return found


def _add_files(found: Survey, table: Table) -> None:
    folder = found.tree / table.name
    entries = {folder / part.name: part for part in found.listed.of(table)}
    paths = set(folder.glob("*.parquet"))
    found.faults += [(path, "missing") for path in sorted(entries.keys() - paths)]
    for path in sorted(paths):
        part, fault = _examined(path, table, entries.get(path), found.is_listed_whole)
        if part:
            found.sound.append(part)
        else:
            found.unsound.append(Part(table.name, path.name, 1, 0, "", None))
        if fault:
            found.faults.append((path, fault))


def _add_losses(found: Survey, table: Table, own_spares: dict[str, Path]) -> None:
    """Where the manifest is lost or is older than the files, the spares say what there was."""
    kept = [part for part in found.sound if part.table == table.name]
    names = {part.name for part in kept}
    lost = {part.sha256 for part in found.listed.of(table) if part.rows and part.name not in names}
    if not found.trusts_manifest:
        lost |= own_spares.keys() - {part.sha256 for part in kept}
    found.spares += [(table, own_spares[each]) for each in sorted(lost & own_spares.keys())]
    if lost - own_spares.keys() or not (found.trusts_manifest or own_spares):
        found.incomplete.add(table)


def _examined(
    path: Path, table: Table, entry: Part | None, is_listed_whole: bool
) -> tuple[Part | None, str | None]:
    """The part that a file is, if it is one, and what is wrong with it or with its `entry`."""
    name = parts.NAME.fullmatch(path.name)
    named_checksum = name["checksum"] if name else None
    try:
        digest = parts.checksum(path)
        is_proven = digest[:16] == named_checksum or (entry and digest == entry.sha256)
        if not is_proven and (entry or named_checksum):
            return None, "its checksum is not that with which it was written"
        if not is_proven and (is_listed_whole or not name):
            return None, inspection.STRAY
        schemas = map(table.schema_of_format, range(1, FORMAT_VERSION + 1))
        if parts.scan([path]).collect_schema() not in schemas:
            return None, "its columns are not the table's"
        rows = parts.row_count(path) if is_proven else sum(map(len, parts.batches(path, table)))
    except PermissionError as error:
        raise StoreError(f"cannot read {path}: {cause(error)}") from error
    except (OSError, StoreError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        return None, cause(error.__cause__ or error)
    part = Part(table.name, path.name, rows, path.stat().st_size, digest, parser_version=None)
    if not is_proven:
        return part, "kept unchecked: it can be read, and only the manifest had its checksum"
    if not entry:
        return part, "kept, though the manifest lacks it" if is_listed_whole else None
    part = entry._replace(rows=part.rows, bytes=part.bytes, sha256=digest)
    return part, None if part == entry else "kept; it is sound, and the manifest is wrong about it"
