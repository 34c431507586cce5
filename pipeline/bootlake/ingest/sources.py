"""Write what the store remembers of files and inputs."""

import polars as pl

from bootlake.read.files import EPOCH
from bootlake.schema import COPIES, INPUTS, SOURCES, utc_now
from bootlake.store.transaction import Transaction


def write_sources(
    transaction: Transaction, files: pl.DataFrame, inputs: pl.DataFrame
) -> pl.DataFrame:
    """Returns `files`, with whether each has `failed_before`."""
    old = transaction.lookup(SOURCES, "path", pl.concat([files["path"], inputs["path"]]))
    # A file that was read when it was named keeps its row when it is passed by in a folder.
    has_events = old.drop_nulls("run_ids")["source_id"]
    is_passed_by = pl.col("run_ids").is_null() & pl.col("source_id").is_in(has_events.implode())
    changed = _changed(files.filter(~is_passed_by), old.drop("ingested_at"))

    # What a path held earlier keeps its row for as long as stored events come from it.
    earlier = old.join(files, "source_id", "anti")
    their_runs = transaction.lookup(COPIES, "run_id", earlier["run_ids"].explode().drop_nulls())
    needed = set(their_runs["source_ids"].explode())
    transaction.delete(SOURCES, "source_id", set(earlier["source_id"]) - needed)

    transaction.upsert(SOURCES, changed.with_columns(ingested_at=utc_now()))
    # A folder that cannot be listed has no time, and is news for as long as it hides its logs.
    failed = old.filter(pl.col("modified_at") > EPOCH, status="failed")["source_id"]
    return files.with_columns(failed_before=pl.col("source_id").is_in(failed.implode()))


def write_inputs(transaction: Transaction, inputs: pl.DataFrame) -> None:
    old = transaction.lookup(INPUTS, "path", inputs["path"])
    transaction.upsert(INPUTS, _changed(inputs, old))


def _changed(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """The rows of `new` that `old` does not have just so."""
    return new.join(old, old.columns, "anti", nulls_equal=True, maintain_order="left")
