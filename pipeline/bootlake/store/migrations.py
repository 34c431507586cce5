"""Bring a store of an older format up to date, one step for each format.

A step that adds a table has SQL in `queries/format<N>/` that gives its rows from the tables
that were there before. The same SQL stands in for the table where an old store is only read.
"""

from collections.abc import Callable
from importlib.resources import files

import polars as pl

from bootlake.schema import (
    BUILD_RUNS,
    BUILDS,
    ENDPOINTS,
    EVENTS,
    FAILURES,
    FORMAT_VERSION,
    MILESTONES,
    RUNS,
    Table,
)
from bootlake.store import parts
from bootlake.store.transaction import Transaction


def migrate(transaction: Transaction) -> None:
    """Take each step that the store lacks. They must all go in one commit."""
    for version in range(transaction.format_version + 1, FORMAT_VERSION + 1):
        STEPS[version](transaction)


def stand_in(table: Table) -> str | None:
    """The SQL for the rows that a table has in an older store. None if it starts empty."""
    file = files("bootlake.queries") / f"format{table.since_format}" / f"{table.name}.sql"
    return file.read_text(encoding="utf-8") if file.is_file() else None


def _to_format_2(transaction: Transaction) -> None:
    _add_indexes(transaction, MILESTONES, FAILURES)


def _to_format_3(transaction: Transaction) -> None:
    _add_indexes(transaction, ENDPOINTS)
    _add_builds(transaction)


def _add_indexes(transaction: Transaction, *tables: Table) -> None:
    import duckdb

    for part in transaction.parts(EVENTS):
        if not transaction.sound([part]):
            # Should it be restored from a backup, this has its user told to reparse.
            transaction.describe(part._replace(parser_version=0))
            continue
        path = transaction.path(part)
        with duckdb.connect() as connection, parts.reading(path, duckdb.Error):
            events = connection.read_parquet(parts.unglobbed(path), hive_partitioning=False)
            events.create_view("stored_events")
            for table in tables:
                rows = pl.DataFrame(connection.sql(f"{stand_in(table)} ORDER BY run_id, seq"))
                writer = parts.PartWriter(table, transaction.stage, part.parser_version)
                writer.write(table.conform(rows))
                transaction.add(writer.close())


def _add_builds(transaction: Transaction) -> None:
    import duckdb

    with duckdb.connect() as connection:
        connection.register("stored_runs", transaction.read(RUNS, pl.lit(True)))
        connection.execute(f"CREATE VIEW stored_build_runs AS {stand_in(BUILD_RUNS)}")
        for table in (BUILD_RUNS, BUILDS):
            rows = connection.sql(f"{stand_in(table)} ORDER BY ALL")
            transaction.upsert(table, pl.DataFrame(rows))


# The step that leads to each format from the one before.
STEPS: dict[int, Callable[[Transaction], None]] = {2: _to_format_2, 3: _to_format_3}
