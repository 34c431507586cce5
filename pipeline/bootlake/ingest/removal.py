"""Take runs out of a store."""

from collections.abc import Collection

import polars as pl

from bootlake.schema import COPIES, RECORD_TABLES, RUNS, SOURCES, Row
from bootlake.store.transaction import Transaction


def remove_runs(transaction: Transaction, run_ids: Collection[str], why: str | None = None) -> None:
    """A file left with no run loses its row in `sources` or, given `why`, is marked skipped."""
    if not run_ids:
        return
    gone = set(run_ids)
    for table in (*RECORD_TABLES, RUNS, COPIES):
        transaction.delete(table, "run_id", gone)
    named = pl.col("run_ids").list.eval(pl.element().is_in(list(gone))).list.any()
    old = transaction.read(SOURCES, named).to_dicts()
    transaction.delete(SOURCES, "source_id", [row["source_id"] for row in old])
    transaction.upsert(SOURCES, [kept for row in old if (kept := without_runs(row, gone, why))])


def without_runs(source: Row, gone: set[str], why: str | None) -> Row | None:
    if gone.isdisjoint(source["run_ids"] or ()):
        return source
    left = [run_id for run_id in source["run_ids"] if run_id not in gone]
    if left:
        return source | {"run_ids": left}
    return source | {"run_ids": [], "status": "skipped", "reason": why} if why else None
