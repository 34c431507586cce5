"""Changes to a store, made under its lock and committed all or not at all."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from bootlake.errors import StoreError, cause
from bootlake.schema import ALL_TABLES, Row, Table
from bootlake.store import parts
from bootlake.store.layout import Layout
from bootlake.store.manifest import FORMAT_VERSION, Manifest, Part
from bootlake.store.parts import PartWriter

Notify = Callable[[str], None]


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

    def holding(self, table: Table, column: str, values: Collection[object]) -> list[Part]:
        """The parts in which `column` has any of these values."""
        own = {str(self.path(part)): part for part in self.parts(table)}
        if not own or not len(values):
            return []
        found = parts.holding(list(map(Path, own)), _is_in(table, column, values))
        return [part for path, part in own.items() if path in found]

    def lookup(self, table: Table, column: str, values: Collection[object]) -> pl.DataFrame:
        """The rows in which `column` has one of these values. For the small tables."""
        return self.read(table, _is_in(table, column, values)) if len(values) else table.frame()

    def read(self, table: Table, where: pl.Expr, columns: Sequence[str] = ()) -> pl.DataFrame:
        paths = list(map(self.path, self.parts(table)))
        return parts.read(paths, where, columns) if paths else table.frame()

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
        values: Collection[object],
        among: Collection[Part] | None = None,
    ) -> None:
        """Rewrite, under new names, the parts that hold these values."""
        for part in self.holding(table, column, values):
            if among is None or part in among:
                writer = PartWriter(table, self.stage, part.parser_version)
                for batch in parts.batches(self.path(part), table):
                    writer.write(batch.filter(~_is_in(table, column, values)))
                self.drop([part])
                self.add(writer.close())

    def upsert(self, table: Table, rows: Sequence[Row]) -> None:
        """Add rows to a small table, in the place of any that have their key."""
        if rows:
            (key,) = table.key
            self.delete(table, key, [row[key] for row in rows])
            writer = PartWriter(table, self.stage)
            writer.write(table.frame(rows))
            self.add(writer.close())

    def commit(self) -> None:
        """Does nothing if nothing has changed."""
        unchanged = set(self._parts) == {part for part in self._committed.parts if part.rows}
        if self._dry_run or (unchanged and self.format_version == FORMAT_VERSION):
            return
        # An empty table keeps a file of no rows, so that a glob still finds its columns.
        blanks = [
            [part for part in self._committed.of(table) if not part.rows]
            or PartWriter(table, self.stage).close(keep_empty=True)
            for table in ALL_TABLES
            if not self.parts(table)
        ]
        new = Manifest(self._committed.generation + 1, (*self._parts, *(b[0] for b in blanks)))
        self._layout.commit(self._committed, new)
        self._committed, self._staged = new, set()


def _is_in(table: Table, column: str, values: Collection[object]) -> pl.Expr:
    return pl.col(column).is_in(pl.Series(list(values), dtype=table.schema[column]).implode())


@contextmanager
def writing(
    layout: Layout,
    lock_timeout: float,
    notify: Notify,
    *,
    create: bool = False,
    dry_run: bool = False,
) -> Iterator[Transaction]:
    """Wait for the lock. A dry run takes none, and writes to a temporary folder only."""
    try:
        if not create:
            layout.require()
        elif not layout.snapshot():
            layout.refuse_if_occupied()
        if dry_run:
            with tempfile.TemporaryDirectory(prefix="bootlake-") as stage:
                yield Transaction(layout, Path(stage), dry_run=True)
            return
        layout.root.mkdir(parents=True, exist_ok=True)
        with _locked(layout, lock_timeout, notify):
            layout.snapshot()  # refuses a newer format, which the last writer may have left
            layout.recover()
            layout.stage.mkdir(parents=True)
            try:
                yield Transaction(layout, layout.stage)
            finally:
                with suppress(OSError):
                    layout.recover()
    except OSError as error:
        raise StoreError(
            f"cannot write to the store at {layout.root}: {cause(error)}",
            "what was committed before stands; the same command goes on from there",
        ) from error


def roll_forward(layout: Layout) -> None:
    """Put in its place a tree that a crash left between two renames, if that needs no wait."""
    if layout.is_between_renames():
        with suppress(StoreError, OSError), _locked(layout, 0, lambda _: None):
            layout.recover()


@contextmanager
def _locked(layout: Layout, timeout: float, notify: Notify) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(layout.lock)
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            notify(f"waiting up to {timeout:g} s for the writer that has locked {layout.root}")
            lock.acquire(timeout=timeout)
    except Timeout:
        raise StoreError(
            f"another writer still holds the lock on {layout.root} after {timeout:g} s",
            "try again later, or raise --lock-timeout",
        ) from None
    try:
        yield
    finally:
        lock.release()
