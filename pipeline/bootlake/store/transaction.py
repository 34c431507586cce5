"""Changes to a store, made under its lock and committed all or not at all."""

from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from bootlake.schema import Table, tables_of_format
from bootlake.store import parts
from bootlake.store.layout import Layout
from bootlake.store.manifest import Manifest, Part
from bootlake.store.parts import PartWriter

Values = Collection[object] | pl.Series


class Transaction:
    """Sees the store with its own changes, which others see after `commit`."""

    def __init__(self, layout: Layout, stage: Path, *, dry_run: bool = False) -> None:
        self.stage, self._layout, self._dry_run = stage, layout, dry_run
        self._tree, self._committed = layout.snapshot() or (layout.current, Manifest())
        self._parts = [part for part in self._committed.parts if part.rows]
        self._staged: set[Part] = set()

    @property
    def format_version(self) -> int:
        return self._committed.format_version

    def parts(self, table: Table) -> list[Part]:
        return [part for part in self._parts if part.table == table.name]

    def path(self, part: Part) -> Path:
        return self.stage / part.name if part in self._staged else self._tree / part.path

    def holding(self, table: Table, column: str, values: Values) -> list[Part]:
        """The parts in which `column` has any of these values."""
        own = {str(self.path(part)): part for part in self.parts(table)}
        if not own or not len(values):
            return []
        found = parts.holding(list(map(Path, own)), _is_in(table, column, values))
        return [part for path, part in own.items() if path in found]

    def lookup(self, table: Table, column: str, values: Values) -> pl.DataFrame:
        """The rows in which `column` has one of these values. For the small tables."""
        return self.read(table, _is_in(table, column, values)) if len(values) else table.frame()

    def read(self, table: Table, where: pl.Expr) -> pl.DataFrame:
        paths = list(map(self.path, self.parts(table)))
        return parts.read(paths, where) if paths else table.frame()

    def add(self, new: Sequence[Part]) -> None:
        """Take in parts that were written to the stage."""
        self._parts += new
        self._staged.update(new)

    def drop(self, old: Sequence[Part]) -> None:
        for part in old:
            self._parts.remove(part)
            if part in self._staged:
                self.path(part).unlink()

    def delete(
        self,
        table: Table,
        column: str,
        values: Values,
        among: Collection[Part] | None = None,
    ) -> None:
        """Rewrite, under new names, the parts that hold these values."""
        for part in self.holding(table, column, values):
            if among is None or part in among:
                self._rewrite(table, part, without=_is_in(table, column, values))

    def delete_rows(self, table: Table, keys: pl.DataFrame) -> None:
        """As `delete`, for the rows that equal one of `keys` in all its columns."""
        own = {str(self.path(part)): part for part in self.parts(table)}
        if own and keys.height:
            is_doomed = pl.struct(keys.columns).is_in(keys.to_struct().implode())
            for path in sorted(parts.holding(list(map(Path, own)), is_doomed)):
                self._rewrite(table, own[path], without=is_doomed)

    def _rewrite(self, table: Table, part: Part, without: pl.Expr) -> None:
        writer = PartWriter(table, self.stage, part.parser_version)
        for batch in parts.batches(self.path(part), table):
            writer.write(batch.filter(~without))
        self.drop([part])
        self.add(writer.close())

    def upsert(self, table: Table, rows: pl.DataFrame) -> None:
        """Add rows to a small table, in the place of any that have their key."""
        if rows.height:
            (key,) = table.key
            self.delete(table, key, rows[key])
            writer = PartWriter(table, self.stage)
            writer.write(table.conform(rows.unique(key, keep="last", maintain_order=True)))
            self.add(writer.close())

    def commit(self, format_version: int | None = None) -> None:
        """Does nothing if nothing has changed. Only a migration gives a `format_version`."""
        unchanged = set(self._parts) == {part for part in self._committed.parts if part.rows}
        if self._dry_run or (unchanged and not format_version):
            return
        format_version = format_version or self.format_version
        # An empty table keeps a file of no rows, so that a glob still finds its columns.
        blanks = [
            [part for part in self._committed.of(table) if not part.rows]
            or PartWriter(table, self.stage).close(keep_empty=True)
            for table in tables_of_format(format_version)
            if not self.parts(table)
        ]
        every_part = (*self._parts, *(part for (part,) in blanks))
        new = Manifest(self._committed.generation + 1, every_part, format_version)
        self._layout.commit(self._committed, new)
        self._committed, self._staged = new, set()


def _is_in(table: Table, column: str, values: Values) -> pl.Expr:
    return pl.col(column).is_in(
        pl.Series(
            values if isinstance(values, pl.Series) else list(values), dtype=table.schema[column]
        ).implode()
    )
