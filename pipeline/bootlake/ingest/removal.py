"""Take runs out of a store."""

from collections.abc import Collection

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.components.component import Component
from bootlake.schema import COPIES, SOURCES
from bootlake.store.manifest import Part
from bootlake.store.transaction import Transaction


def remove_events(
    transaction: Transaction,
    component: Component,
    run_ids: Collection[str],
    among: Collection[Part] | None = None,
) -> None:
    """With all that derives from them."""
    for table in component.event_tables:
        transaction.delete(table, component.id_column, run_ids, among)


def remove_runs(transaction: Transaction, run_ids: Collection[str], why: str | None = None) -> None:
    """A file left with no run loses its row in `sources` or, given `why`, is marked skipped."""
    if not len(run_ids):
        return
    for component in COMPONENTS:  # first, since it is a run's own row that leads to its parts
        remove_events(transaction, component, run_ids)
    for component in COMPONENTS:
        transaction.delete(component.runs, component.id_column, run_ids)
    transaction.delete(COPIES, "run_id", run_ids)
    holders = transaction.read(SOURCES, pl.col("run_ids").list.eval(_is_in(run_ids)).list.any())
    transaction.delete(SOURCES, "source_id", holders["source_id"])
    transaction.upsert(SOURCES, without_runs(holders, run_ids, why))


def prune_runs(transaction: Transaction, run_ids: Collection[str]) -> None:
    """Remember their ids too, so that the next ingest leaves them out."""
    remove_runs(transaction, run_ids)
    transaction.upsert(COPIES, COPIES.frame([{"run_id": each, "pruned": True} for each in run_ids]))


def without_runs(sources: pl.DataFrame, run_ids: Collection[str], why: str | None) -> pl.DataFrame:
    """Rows of `sources`, as `remove_runs` leaves them."""
    sources = sources.with_columns(pl.col("run_ids").list.filter(~_is_in(run_ids)))
    is_emptied = pl.col("run_ids").list.len().eq_missing(0)
    if why is None:
        return sources.filter(~is_emptied)
    return sources.with_columns(
        run_ids=pl.when(~is_emptied).then("run_ids"),
        status=pl.when(is_emptied).then(pl.lit("skipped")).otherwise("status"),
        reason=pl.when(is_emptied).then(pl.lit(why)).otherwise("reason"),
    )


def _is_in(run_ids: Collection[str]) -> pl.Expr:
    return pl.element().is_in(pl.Series(list(run_ids), dtype=pl.String).implode())
