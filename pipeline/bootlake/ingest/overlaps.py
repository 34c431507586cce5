"""A tail that lies beside its whole log is a run of its own. What both have must count once."""

from collections.abc import Collection

import polars as pl

from bootlake.components.component import Component
from bootlake.components.firsts import first_alike
from bootlake.ingest import rebuilding
from bootlake.schema import SOURCES
from bootlake.store.transaction import Transaction

NOTE = "it repeats records of another log; `events` has every line, and each trace counts once"

run_id, is_fragment = pl.col("run_id"), pl.col("is_fragment")


def count_once(
    transaction: Transaction, component: Component, run_ids: Collection[str]
) -> list[tuple[str, str]]:
    """Drop the rows that these runs, or those beside them, repeat. Returns warnings by path.

    The longer record counts, then that of the whole log, then that of the earlier tail.
    """
    runs = _overlapping(transaction, component, run_ids)
    if runs.is_empty():
        return []
    in_time = pl.col("ts").is_between(runs["started_at"].min(), runs["ended_at"].max())
    best_first = [-pl.col("message").str.len_bytes().cast(int), is_fragment, "started_at", run_id]
    same = "build_id", "ts"
    repeats = (
        transaction.lookup(
            component.events, "run_id", runs["run_id"], component.is_tallied, in_time
        )
        .join(runs, "run_id")
        .sort(best_first)
        .filter(run_id != first_alike(run_id, *same), is_fragment | first_alike(is_fragment, *same))
    )
    for table in component.tallies:
        transaction.delete_rows(table, repeats.select("run_id", "seq"))
    return _noted(transaction, repeats["source_id"].unique())


def beside(transaction: Transaction, component: Component, run_ids: Collection[str]) -> pl.Series:
    """Ask before these runs are deleted, and give the answer to `recount` after."""
    others = _overlapping(transaction, component, run_ids)["run_id"]
    return others.filter(~others.is_in(list(run_ids)))


def recount(transaction: Transaction, component: Component, run_ids: pl.Series) -> None:
    """Give these runs back the rows that a run which is gone has counted for them."""
    if len(run_ids):
        rebuilding.rebuild(transaction, component, run_ids)
        count_once(transaction, component, run_ids.to_list())


def _overlapping(
    transaction: Transaction, component: Component, run_ids: Collection[str]
) -> pl.DataFrame:
    """Fragments that start during another run of the same build, or of none; and those runs."""
    if not component.tallies or transaction.read(component.runs, component.is_fragment).is_empty():
        return pl.DataFrame(schema={"run_id": pl.String})
    columns = pl.col("run_id", "build_id", "started_at", "ended_at")
    runs = transaction.read(
        component.runs, pl.lit(True), columns, component.is_fragment.alias("is_fragment")
    ).with_columns(pl.col("build_id").fill_null(""), is_asked=run_id.is_in(list(run_ids)))
    pairs = (
        runs.filter(is_fragment)
        .join_where(
            runs,
            pl.col("started_at") >= pl.col("started_at_right"),
            pl.col("started_at") <= pl.col("ended_at_right"),
        )
        .filter(
            pl.col("build_id") == pl.col("build_id_right"),
            run_id != pl.col("run_id_right"),
            pl.col("is_asked") | pl.col("is_asked_right"),
        )
    )
    return runs.filter(run_id.is_in(pl.concat([pairs["run_id"], pairs["run_id_right"]]).implode()))


def _noted(transaction: Transaction, source_ids: pl.Series) -> list[tuple[str, str]]:
    reason = pl.col("reason")
    sources = transaction.lookup(SOURCES, "source_id", source_ids)
    sources = sources.filter(~reason.fill_null("").str.contains(NOTE, literal=True))
    noted = pl.concat_str(reason, pl.lit(NOTE), separator="; ", ignore_nulls=True)
    transaction.upsert(SOURCES, sources.with_columns(reason=noted))
    return [(path, NOTE) for path in sources["path"].sort()]
