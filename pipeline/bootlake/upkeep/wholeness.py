"""Which runs a damaged store still has whole."""

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.schema import (
    ALL_TABLES,
    COPIES,
    FORMER_TABLES,
    INTEGER,
    PAIRS,
    SIDECARS,
    SOURCES,
    TEXT,
    TIME,
    Table,
)
from bootlake.store import parts
from bootlake.store.transaction import Transaction

_FACTS = {"run_id": TEXT, "run_name": TEXT, "started_at": TIME, "path": TEXT, "labels": PAIRS}
_COUNTS = {"run_id": TEXT, "source_id": TEXT, "count": INTEGER}
EVENT_TABLES = {each.events for each in COMPONENTS}
DERIVED_TABLES = {table for each in COMPONENTS for table in each.derived}


def drop_repeats(transaction: Transaction) -> None:
    """Files that were put back from a backup can hold what newer ones hold too. Those win."""
    for table in (*ALL_TABLES, *FORMER_TABLES):
        if table in (*EVENT_TABLES, COPIES, SIDECARS):  # they have several rows for each id
            _drop_repeated_runs(transaction, table)
        elif table not in DERIVED_TABLES and transaction.parts(table):
            oldest_first = sorted(transaction.parts(table), key=lambda part: part.name)
            rows = parts.read(list(map(transaction.path, oldest_first)), table, pl.lit(True))
            if rows.select(table.key).is_duplicated().any():
                transaction.drop(oldest_first)
                transaction.upsert(table, rows)


def _drop_repeated_runs(transaction: Transaction, table: Table) -> None:
    seen, key = set[str](), table.key[0]
    for part in sorted(transaction.parts(table), key=lambda part: part.name, reverse=True):
        own = set(parts.distinct(transaction.path(part), key))
        transaction.delete(table, key, own & seen, among=[part])
        seen |= own


def broken_runs(transaction: Transaction) -> pl.DataFrame:
    """The runs and logs that lack some of their events, their own row, or that of their file."""
    rows, counts = _own_rows(transaction), _event_counts(transaction)
    copies = transaction.read(COPIES, pl.col("is_stored")).select("run_id", copy_path="path")
    has_sources = pl.col("source_id").is_in(transaction.ids(SOURCES).implode()).all()
    events = counts.group_by("run_id").agg(pl.sum("count"), has_sources=has_sources)
    is_whole = pl.all_horizontal(
        pl.col("path", "copy_path").is_not_null(),
        pl.col("count").fill_null(0) == pl.coalesce("event_count", "count"),
        pl.col("has_sources").fill_null(True),
    )
    return (
        rows.join(copies, "run_id", "full", coalesce=True)
        .join(events, "run_id", "full", coalesce=True)
        .filter(~is_whole.fill_null(False))
        .with_columns(path=pl.coalesce("path", "copy_path"))
        .select(list(_FACTS))
        .sort("started_at", "run_id")
    )


def _own_rows(transaction: Transaction) -> pl.DataFrame:
    none = pl.DataFrame(schema=_FACTS | {"event_count": INTEGER})
    rows = [
        transaction.read(each.runs, each.is_own).rename(each.shared_names) for each in COMPONENTS
    ]
    return pl.concat([none, *rows], how="diagonal")[none.columns]


def _event_counts(transaction: Transaction) -> pl.DataFrame:
    counts = [
        parts.scan([transaction.path(part)])
        .group_by(run_id=table.key[0], source_id="source_id")
        .agg(count=pl.len().cast(INTEGER))
        .collect(engine="streaming")
        for table in EVENT_TABLES
        for part in transaction.parts(table)
    ]
    return pl.concat([pl.DataFrame(schema=_COUNTS), *counts])
