"""`bootlake schema`: the columns of the public tables and views."""

import polars as pl

from bootlake.query.relations import SQL_TYPES, model
from bootlake.query.sql_files import Query
from bootlake.schema import PUBLIC_TABLES


def public_views() -> dict[str, Query]:
    """A view whose name starts with `_` serves our own queries, and can change."""
    tables = {table.name for table in PUBLIC_TABLES}
    return {
        name: relation.described
        for name, relation in model().items()
        if not (name.startswith("_") or name in tables or relation.kind == "MACRO")
    }


def columns() -> pl.DataFrame:
    """One row for each column of each table and view."""
    rows: list[tuple[str, str, str, str | None, str]] = []
    for table in PUBLIC_TABLES:
        rows += [
            (table.name, "table", c.name, SQL_TYPES[c.dtype], c.meaning) for c in table.columns
        ]
        for name, meaning in model()[table.name].described.columns.items():
            kind = "DOUBLE" if name.endswith("_s") else "VARCHAR"
            rows.append((table.name, "table", name, kind, f"In bootlake's SQL only: {meaning}."))
    for view in public_views().values():
        rows += [(view.name, "view", name, None, meaning) for name, meaning in view.columns.items()]
    schema = dict.fromkeys(("table", "kind", "column", "type", "meaning"), pl.String)
    return pl.DataFrame(rows, schema, orient="row")
