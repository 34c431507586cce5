"""Describe the tables and views: as rows, or as a script that sets them up in stock DuckDB."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from bootlake.query import catalogue
from bootlake.query.session import STORED, definition, in_order, relations, stored_view, unglobbed
from bootlake.schema import FLAG, INTEGER, PAIRS, PUBLIC_TABLES, REAL, TEXT, TEXTS, TIME, Table
from bootlake.store.manifest import Manifest

_SQL_TYPES = {
    TEXT: "VARCHAR",
    INTEGER: "BIGINT",
    REAL: "DOUBLE",
    FLAG: "BOOLEAN",
    TIME: "TIMESTAMP",
    PAIRS: "MAP(VARCHAR, VARCHAR)",
    TEXTS: "VARCHAR[]",
    pl.Date(): "DATE",
}
_SETTINGS = """\
-- Change these to narrow the tables, as --since, --until and --where do.
SET VARIABLE since = TIMESTAMP '0001-01-01';
SET VARIABLE until = TIMESTAMP '9999-12-31';
SET VARIABLE wanted = []::STRUCT(label VARCHAR, accepted VARCHAR[])[];
SET VARIABLE recent_from = make_timestamp(epoch_us(now())) - INTERVAL 24 HOUR;
SET VARIABLE recent_to = make_timestamp(epoch_us(now())) + INTERVAL 24 HOUR;
SET VARIABLE baseline_days = 14;
SET VARIABLE chain_from_baseline = false;
"""


def columns() -> pl.DataFrame:
    """One row for each column of each table and view."""
    rows: list[tuple[str, str, str, str | None, str]] = []
    for table in PUBLIC_TABLES:
        rows += [
            (table.name, "table", c.name, _SQL_TYPES[c.dtype], c.meaning) for c in table.columns
        ]
        for name, meaning in catalogue.shipped("tables")[table.name].columns.items():
            kind = "DOUBLE" if name.endswith("_s") else "VARCHAR"
            rows.append((table.name, "table", name, kind, f"In bootlake's SQL only: {meaning}."))
    for view in catalogue.shipped("views").values():
        rows += [(view.name, "view", name, None, meaning) for name, meaning in view.columns.items()]
    schema = dict.fromkeys(("table", "kind", "column", "type", "meaning"), pl.String)
    return pl.DataFrame(rows, schema, orient="row")


def init_script(tree: Path, manifest: Manifest, chain: Sequence[str]) -> str:
    """A script cannot bind values, so this is the one place that quotes them."""

    def files(table: Table) -> str:
        return _literal(unglobbed(tree / table.name) + "/*.parquet")

    stored = [stored_view(name, manifest, files) for name in STORED]
    pinned = f"SET VARIABLE pinned_chain = [{', '.join(map(_literal, chain))}]::VARCHAR[]"
    views = map(definition, in_order(list(relations())))
    return _SETTINGS + "".join(f"{statement};\n\n" for statement in (pinned, *stored, *views))


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
