"""Changes to a store, made under its lock and committed all or not at all."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from bootlake.errors import DamageError
from bootlake.schema import ALL_TABLES, Table, tables_of_format
from bootlake.store import parts
from bootlake.store.layout import Layout
from bootlake.store.manifest import Manifest, Part, Snapshot
from bootlake.store.parts import PartWriter

Values = Collection[object] | pl.Series
OnDamage = Callable[[str], None]


def refuse(damage: str) -> None:
    raise DamageError(damage)


def leaving_alone(notify: Callable[[str], None]) -> OnDamage:
    return lambda damage: notify(f"{damage}; it is left alone until `bootlake store repair`")


class Transaction:
    """Sees the store with its own changes, which others see after `commit`.

    No part is read before its checksum is checked, or wrong values would get a new one. If
    `on_damage` returns, the damaged part stays as it is, and its rows are not seen.
    """

    def __init__(
        self,
        layout: Layout,
        stage: Path,
        snapshot: Snapshot,
        on_damage: OnDamage = refuse,
        *,
        dry_run: bool = False,
    ) -> None:
        self.stage, self._layout, self._dry_run = stage, layout, dry_run
        self._tree, self._committed = snapshot
        self._on_damage, self.rules = on_damage, self._committed.rules
        self._parts = [part for part in self._committed.parts if part.rows]
        # These hold each part's `path`.
        self._staged: set[str] = set()
        self._checked: set[str] = set()
        self._damaged: set[str] = set()
        self._ids: dict[str, pl.Series] = {}
        self._start_dates: dict[str, pl.DataFrame] = {}  # this saves a night a tenth of its time

    @property
    def format_version(self) -> int:
        return self._committed.format_version

    def parts(self, table: Table | None = None) -> list[Part]:
        """Of one table, or of all. Give them to `sound` before you read them."""
        return [part for part in self._parts if not table or part.table == table.name]

    def path(self, part: Part) -> Path:
        return self.stage / part.name if part.path in self._staged else self._tree / part.path

    def sound(self, own: Iterable[Part]) -> list[Part]:
        """Those of these parts that are not damaged."""
        own = list(own)
        for part in own:
            if part.path not in self._checked:
                self._checked.add(part.path)
                if fault := parts.fault_of(self.path(part), part):
                    self._damaged.add(part.path)
                    self._on_damage(f"{self.path(part)} is damaged: {fault}")
        return [part for part in own if not self.is_damaged(part)]

    def is_damaged(self, part: Part) -> bool:
        """As far as is known by now."""
        return part.path in self._damaged

    def check_sizes(self) -> None:
        """Find the parts that are missing or cut short, which takes next to no reading."""
        self.sound(
            part
            for part in self._committed.parts
            if not (path := self.path(part)).is_file() or path.stat().st_size != part.bytes
        )
        # A commit drops the file of a part with no rows, so the manifest must be right about that.
        for part in self.sound(part for part in self._committed.parts if not part.rows):
            if parts.row_count(self.path(part)):
                raise DamageError(f"the manifest is damaged: it says that {part.path} is empty")

    def candidates(self, table: Table, column: str, values: Values) -> list[Part]:
        """The sound parts in which `column` can have these values, going by their dates."""
        own = self.parts(table) if len(values) else []
        if own and table.owner and column == table.key[0]:
            dates = set(self.start_dates(table.owner, values)["date"])
            own = [part for part in own if part.may_hold(dates)]
        return self.sound(own)

    def start_dates(self, owner: Table, ids: Values | None = None) -> pl.DataFrame:
        """The id and the `date` of each of these runs or logs, or of all."""
        key, own = owner.key[0], self.sound(self.parts(owner))
        columns = pl.col(key), pl.col("started_at").dt.date().alias("date")
        for part in own:
            if part.path not in self._start_dates:
                rows = parts.read([self.path(part)], owner, pl.lit(True), columns)
                self._start_dates[part.path] = rows.drop_nulls()
        frames = [self._start_dates[part.path] for part in own]
        rows = pl.concat(frames) if frames else owner.frame().select(columns)
        return rows if ids is None else rows.filter(_is_in(owner, key, ids))

    def holding(self, table: Table, column: str, values: Values) -> list[Part]:
        """The parts in which `column` has any of these values."""
        own = self.candidates(table, column, values)
        return self._holding(table, own, _is_in(table, column, values)) if own else []

    def _holding(self, table: Table, own: Sequence[Part], where: pl.Expr) -> list[Part]:
        found = parts.holding(list(map(self.path, own)), table, where) if own else set()
        return [part for part in own if str(self.path(part)) in found]

    def lookup(
        self, table: Table, column: str, values: Values, *where: pl.Expr, only: Sequence[str] = ()
    ) -> pl.DataFrame:
        """The rows in which `column` has one of these values, with all columns or `only` some."""
        if not (paths := list(map(self.path, self.candidates(table, column, values)))):
            return table.frame()[list(only)] if only else table.frame()
        is_asked = pl.all_horizontal(_is_in(table, column, values), *where)
        return parts.read(paths, table, is_asked, [pl.col(only)] if only else [])

    def read(self, table: Table, where: pl.Expr, *columns: pl.Expr) -> pl.DataFrame:
        """For the small tables."""
        if not (paths := list(map(self.path, self.sound(self.parts(table))))):
            return table.frame().select(columns) if columns else table.frame()
        return parts.read(paths, table, where, columns)

    def replaced(self, table: Table, ids: Values) -> pl.DataFrame:
        """Of a small table, the committed rows with these keys that may have changed since."""
        gone = [part for part in self._committed.of(table) if part.rows and part not in self._parts]
        sound = self._checked - self._damaged
        if not (paths := [self._tree / part.path for part in gone if part.path in sound]):
            return table.frame()
        return parts.read(paths, table, _is_in(table, table.key[0], ids))

    def ids(self, table: Table) -> pl.Series:
        """The values that the first column of its key has."""
        key, own = table.key[0], self.sound(self.parts(table))
        return pl.concat([table.frame()[key], *(parts.distinct(self.path(p), key) for p in own)])

    def batches(self, table: Table, part: Part) -> Iterator[pl.DataFrame]:
        if not self.sound([part]):
            raise DamageError(f"{self.path(part)} is damaged")
        return parts.batches(self.path(part), table)

    def add(self, new: Sequence[Part], ids: pl.Series | None = None) -> None:
        """Take in parts that were written to the stage.

        Given the `ids` of their runs, they need not be read for their dates, which saves 3%.
        """
        if ids is not None:
            self._ids.update((part.path, ids) for part in new)
        self._parts += new
        self._staged.update(part.path for part in new)
        self._checked.update(part.path for part in new)

    def drop(self, old: Sequence[Part]) -> None:
        paths = {part.path for part in old}
        self._parts = [part for part in self._parts if part.path not in paths]
        for part in old:
            if part.path in self._staged:
                self.path(part).unlink()

    def describe(self, part: Part) -> None:
        """Change what the manifest says of a part."""
        self._parts = [part if each.path == part.path else each for each in self._parts]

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
                self.rewrite(table, part, lambda rows: rows.filter(~_is_in(table, column, values)))

    def delete_rows(self, table: Table, keys: pl.DataFrame) -> None:
        """As `delete`, for the rows that equal one of `keys` in all its columns."""
        is_doomed = pl.struct(keys.columns).is_in(keys.to_struct().implode())
        own = self.candidates(table, keys.columns[0], keys.to_series())
        for part in self._holding(table, own, is_doomed):
            self.rewrite(table, part, lambda rows: rows.filter(~is_doomed))

    def rewrite(
        self, table: Table, part: Part, change: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> None:
        writer = PartWriter(table, self.stage, part.parser_version)
        for batch in self.batches(table, part):
            writer.write(change(batch))
        self.drop([part])
        self.add(writer.close())

    def append(self, table: Table, rows: pl.DataFrame, parser_version: int | None = None) -> None:
        writer = PartWriter(table, self.stage, parser_version)
        writer.write(table.conform(rows))
        self.add(writer.close())

    def upsert(self, table: Table, rows: pl.DataFrame) -> None:
        """Add rows to a small table, in the place of any whose key starts as theirs does."""
        if rows.height:
            self.delete(table, table.key[0], rows[table.key[0]])
            self.append(table, rows.unique(table.key, keep="last", maintain_order=True))

    def update(self, table: Table, stored: pl.DataFrame, rows: pl.DataFrame) -> None:
        """Put `rows` in the place of these `stored` rows of a small table, where they differ."""
        key, rows = table.key[0], table.conform(rows)
        if stored.height:
            new, old = rows.hash_rows(), stored.hash_rows()
            sides = (rows, new, old), (stored, old, new)
            changed = pl.concat(own[key].filter(~a.is_in(b.implode())) for own, a, b in sides)
            self.delete(table, key, changed.filter(changed.is_in(stored[key].implode())))
            rows = rows.filter(pl.col(key).is_in(changed.implode()))
        if rows.height:
            self.append(table, rows)

    def date_parts(self) -> None:
        """Give their dates to the parts that lack them. The rows of their runs must be final."""
        undated: dict[Table, dict[Part, pl.Series]] = {}  # by owner, with the ids in each
        for table in ALL_TABLES:
            if table.owner:
                for part in self.sound(each for each in self.parts(table) if not each.first_date):
                    if (ids := self._ids.pop(part.path, None)) is None:
                        ids = parts.distinct(self.path(part), table.key[0])
                    undated.setdefault(table.owner, {})[part] = ids
        for owner, own in undated.items():
            starts = self.start_dates(owner, pl.concat(own.values()))
            for part, ids in own.items():
                dates = starts.filter(pl.first().is_in(ids.implode()))["date"].to_list()
                if len(dates) >= len(ids):
                    self.describe(part._replace(first_date=min(dates), last_date=max(dates)))

    def commit(self, format_version: int | None = None) -> None:
        """Does nothing if nothing has changed, unless it is given a `format_version`."""
        unchanged = set(self._parts) == {part for part in self._committed.parts if part.rows}
        unchanged &= self.rules == self._committed.rules or not self._committed.parts
        if self._dry_run or (unchanged and not format_version):
            return
        new = self.manifest(format_version or self.format_version)
        self._layout.commit(self._committed, new)
        self._committed, self._staged = new, set()

    def manifest(self, format_version: int) -> Manifest:
        """That of the store as it would be committed now."""
        self.date_parts()
        tables = tables_of_format(format_version)
        names = {table.name for table in tables}
        own = [part for part in self._parts if part.table in names]
        # An empty table keeps a file of no rows, so that a glob still finds its columns.
        for table in (each for each in tables if not self.parts(each)):
            blanks = [part for part in self._committed.of(table) if not part.rows]
            if not blanks or format_version != self.format_version:
                blanks = PartWriter(table, self.stage).close(keep_empty=True)
                self._staged.add(blanks[0].path)
            own.append(blanks[0])
        return Manifest(self._committed.generation + 1, tuple(own), format_version, self.rules)


def _is_in(table: Table, column: str, values: Values) -> pl.Expr:
    return pl.col(column).is_in(
        pl.Series(
            values if isinstance(values, pl.Series) else list(values), dtype=table.schema[column]
        ).implode()
    )
