"""The statements that give SQL its tables, views and macros, each after all that it uses."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import polars as pl

from bootlake import schema
from bootlake.query import catalogue, sql_files
from bootlake.query.sql_files import Query
from bootlake.schema import ALL_TABLES, LEDGERS, Table
from bootlake.store import migrations

Files = Callable[[Table], str]
# The views that read Parquet files, with no run left out.
STORED = {
    f"stored_{table.name.removeprefix('_')}": table for table in ALL_TABLES if table not in LEDGERS
}
SQL_TYPES = {
    schema.TEXT: "VARCHAR",
    schema.INTEGER: "BIGINT",
    schema.REAL: "DOUBLE",
    schema.FLAG: "BOOLEAN",
    schema.TIME: "TIMESTAMP",
    schema.PAIRS: "MAP(VARCHAR, VARCHAR)",
    schema.TEXTS: "VARCHAR[]",
    pl.Date(): "DATE",
}


class Relations:
    """Those of a store of one format. `files` gives SQL for the paths of a table's parts.

    `gated_files` gives those of a second store, whose rows are laid over the first one's.
    """

    def __init__(self, format_version: int, files: Files, gated_files: Files | None = None) -> None:
        self._macros = catalogue.shipped("macros")
        stored = {name: _stored(name, format_version, files) for name in STORED}
        if gated_files:
            stored = {name: _with_gated(each, gated_files) for name, each in stored.items()}
        self.all = stored | self._macros | catalogue.shipped("tables") | catalogue.shipped("views")

    def behind(self, names: Iterable[str]) -> list[str]:
        """These relations and all that they use, each after what it needs."""
        found: dict[str, None] = {}

        def visit(name: str) -> None:
            if name not in found:
                for used in self.all[name].uses:
                    visit(used)
                found[name] = None

        for name in names:
            visit(name)
        return list(found)

    def statement(self, name: str, *, cache: bool = False) -> str:
        """With `cache`, a view that is marked `cached` is computed once."""
        relation = self.all[name]
        if name in self._macros:
            return relation.text.strip()
        if cache and relation.cached:
            return f"DROP VIEW IF EXISTS {name}; CREATE TABLE {name} AS\n{relation.text.strip()}"
        return _view(name, relation.text)

    def flat_statement(self, name: str) -> str:
        """A view that holds those behind it, for where none can be cached.

        DuckDB plans a view anew wherever it is named. For `gaps` that would be the clusters dozens
        of times over, which takes seconds even on five runs.
        """
        behind = self.behind([name])
        if name.startswith("_") or "_clusters" not in behind:
            return self.statement(name)
        views = [self.all[each] for each in behind if each not in STORED.keys() | self._macros]
        steps = (
            f"{view.name} AS {'' if view.cached else 'NOT '}MATERIALIZED (\n{view.body}\n)"
            for view in views
        )
        return _view(name, "WITH " + ",\n".join(steps) + f"\nFROM {name}")


def _view(name: str, text: str) -> str:
    # Binding a view binds all those behind it, which for all views takes seconds.
    return f"CREATE OR REPLACE VIEW {name} WITH (DEFER_BINDING) AS\n{text.strip()}"


def _stored(name: str, format_version: int, files: Files) -> Query:
    table = STORED[name]
    if table.since_format <= format_version:
        return Query(name, f"FROM {_parquet(files(table))}")
    nulls = ", ".join(f'NULL::{SQL_TYPES[c.dtype]} AS "{c.name}"' for c in table.columns)
    return sql_files.parse(name, migrations.stand_in(table) or f"SELECT {nulls} WHERE false")


def _with_gated(stored: Query, files: Files) -> Query:
    """A change is compared neither with its own stored copy, nor with its earlier builds."""
    table = STORED[stored.name]
    key = table.key[0]
    owners = {"run_id": schema.RUNS, "log_id": schema.COMPONENT_LOGS}
    gated = _parquet(files(owners.get(key, table)))
    kept = f"FROM (\n{stored.text}\n) AS old ANTI JOIN {gated} AS new ON old.{key} = new.{key}"
    if table is schema.RUNS:
        kept += (
            f" ANTI JOIN {gated} AS pushed ON old.labels['change'] = pushed.labels['change']"
            " AND old.labels['build_type'] = 'presubmit'"
        )
    return replace(stored, text=f"{kept} UNION ALL BY NAME FROM {_parquet(files(table))}")


def _parquet(files: str) -> str:
    # With Hive partitioning, a parent folder named `run_id=7` would override the column.
    return f"read_parquet({files}, hive_partitioning = false)"
