"""Rebuild stored runs from their events alone: with today's rules, or at other times."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import polars as pl

from bootlake.ingest.outputs import Output
from bootlake.parse.events import EventMaker
from bootlake.schema import EVENTS, RECORD_TABLES, Row
from bootlake.store import parts
from bootlake.store.manifest import Part
from bootlake.store.transaction import Transaction


class Correction(NamedTuple):
    run_id: str
    years: int
    old_offset_s: int
    new_offset_s: int
    new_source_id: str | None


def correct(transaction: Transaction, corrections: Collection[Correction]) -> dict[str, Row]:
    """Move runs in time, or to another file with the same bytes. Returns their new facts."""
    types = [pl.String, pl.Int64, pl.Int64, pl.Int64, pl.String]
    table = pl.DataFrame(
        list(corrections), dict(zip(Correction._fields, types, strict=True)), orient="row"
    )
    local = pl.col("ts") + pl.duration(seconds="old_offset_s")
    moved = local.dt.offset_by(pl.format("{}y", "years")) - pl.duration(seconds="new_offset_s")

    def corrected(events: pl.DataFrame) -> pl.DataFrame:
        return events.join(table, "run_id", maintain_order="left").with_columns(
            ts=pl.when(pl.col("format") == "klog").then(moved).otherwise("ts"),  # JSON is in UTC
            source_id=pl.coalesce("new_source_id", "source_id"),
        )

    run_ids = table["run_id"].to_list()
    output = Output(transaction.stage)
    for part in transaction.holding(EVENTS, "run_id", run_ids):
        _rebuild(transaction, part, output, corrected)
    new, facts = output.close()
    for each in RECORD_TABLES:
        transaction.delete(each, "run_id", run_ids)
    transaction.add(new)
    return facts


def reparse(transaction: Transaction, advance: Callable[[int], None]) -> dict[str, Row]:
    """Read every stored event again. Returns the new facts of every run."""
    old = [part for table in RECORD_TABLES for part in transaction.parts(table)]
    facts: dict[str, Row] = {}
    for part in transaction.parts(EVENTS):
        output = Output(transaction.stage)
        _rebuild(transaction, part, output, lambda events: events)
        new, own = output.close()
        transaction.add(new)
        facts |= own
        advance(part.rows)
    transaction.drop(old)
    return facts


def _rebuild(
    transaction: Transaction,
    part: Part,
    output: Output,
    change: Callable[[pl.DataFrame], pl.DataFrame],
) -> None:
    maker = EventMaker()
    for events in map(change, parts.batches(transaction.path(part), EVENTS)):
        if events.height:
            output.write(maker.reparsed(events))
            output.catch_up()
