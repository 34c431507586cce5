"""Make a component's tables anew from events alone."""

from collections.abc import Iterable, Iterator

import polars as pl

from bootlake.components.component import Component
from bootlake.ingest import removal
from bootlake.ingest.tables import TableWriter
from bootlake.store.manifest import Part
from bootlake.store.transaction import Transaction


def add_events(
    transaction: Transaction, component: Component, events: Iterable[pl.DataFrame]
) -> pl.DataFrame:
    """Add these events, and all that derives from them. Returns the facts of their runs."""
    new, facts = _written(transaction, component, events)
    transaction.add(new)
    return facts


def correct(
    transaction: Transaction, component: Component, corrections: pl.DataFrame
) -> pl.DataFrame:
    """Move runs in time, or to another file with the same bytes. Returns their new facts.

    `corrections` has `run_id`, `years`, `old_offset_s`, `new_offset_s` and `new_source_id`.
    """
    time = pl.col(component.time_column)
    local = time + pl.duration(seconds="old_offset_s")
    moved = local.dt.offset_by(pl.format("{}y", "years")) - pl.duration(seconds="new_offset_s")
    corrected_time = pl.when(component.is_local_time).then(moved).otherwise(time)
    own, run_ids = corrections.rename({"run_id": component.id_column}), corrections["run_id"]

    def corrected() -> Iterator[pl.DataFrame]:
        for part in transaction.holding(component.events, component.id_column, run_ids):
            for events in transaction.batches(component.events, part):
                events = events.join(own, component.id_column, maintain_order="left")
                yield component.reread(
                    events.with_columns(
                        corrected_time.alias(component.time_column),
                        source_id=pl.coalesce("new_source_id", "source_id"),
                    )
                )

    new, facts = _written(transaction, component, corrected())
    removal.remove_events(transaction, component, run_ids)
    transaction.add(new)
    return facts


def rebuild(transaction: Transaction, component: Component, run_ids: pl.Series) -> None:
    unmoved = run_ids.to_frame("run_id").with_columns(
        years=0, old_offset_s=0, new_offset_s=0, new_source_id=pl.lit(None, pl.String)
    )
    correct(transaction, component, unmoved)


def _written(
    transaction: Transaction, component: Component, frames: Iterable[pl.DataFrame]
) -> tuple[list[Part], pl.DataFrame]:
    writer = TableWriter(component, transaction.stage)
    writer.write(frames)
    return writer.close()
