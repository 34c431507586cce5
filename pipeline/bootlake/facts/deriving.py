"""Write a component's events, with the tables that derive from them alone; or take them out."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.components.component import Component
from bootlake.components.rules import PARSER_VERSION
from bootlake.schema import SOURCES, TEXT, Table
from bootlake.store.manifest import Part
from bootlake.store.parts import PartWriter
from bootlake.store.transaction import Transaction

Progress = Callable[[int, int], None]  # done, of a total
_OF_PARSER = ("started_at", "ended_at", "run_date", "host")


class TableWriter:
    """Makes one part of each table."""

    def __init__(self, component: Component, stage: Path) -> None:
        self._component, self._deriver = component, component.deriver()
        self._writers = {
            table: PartWriter(table, stage, PARSER_VERSION) for table in component.event_tables
        }
        self._is_empty = True

    def write(self, frames: Iterable[pl.DataFrame]) -> None:
        for events in frames:
            if events.height:
                self._is_empty = False
                self._write_rows(self._deriver.add(events))
            del events
            self._write_rows(self._deriver.catch_up())

    def close(self) -> tuple[list[Part], pl.DataFrame]:
        """The parts, and the facts of each run in them, by its id."""
        if self._is_empty:
            return [], pl.DataFrame(schema={self._component.id_column: TEXT})
        rows, facts = self._deriver.finish()
        self._write_rows(rows)
        return [part for writer in self._writers.values() for part in writer.close()], facts

    def _write_rows(self, rows: dict[Table, pl.DataFrame]) -> None:
        for table, frame in rows.items():
            self._writers[table].write(frame)


def derived(
    component: Component, stage: Path, events: Iterable[pl.DataFrame]
) -> tuple[list[Part], pl.DataFrame]:
    """As `TableWriter.close`, for events that have been stored before."""
    writer = TableWriter(component, stage)
    writer.write(component.reread(each) for each in events if each.height)
    return writer.close()


def with_facts(runs: pl.DataFrame, facts: pl.DataFrame) -> pl.DataFrame:
    """A run whose events have no time, or no host, keeps the one that its parser has given it."""
    if facts.is_empty():
        return runs
    key = runs.columns[0]
    own = facts.select(key, *(name for name in _OF_PARSER if name in facts.columns))
    runs = runs.update(facts.drop(_OF_PARSER, strict=False), key, include_nulls=True)
    return runs.update(own, key)


def stored_events(
    transaction: Transaction,
    component: Component,
    ids: Collection[str],
    parts: Iterable[Part] | None = None,
) -> Iterator[pl.DataFrame]:
    """Those of these runs, each in its order, from any part or from these."""
    key, wanted = component.id_column, pl.Series(list(ids), dtype=TEXT).implode()
    for part in transaction.holding(component.events, key, ids) if parts is None else parts:
        for events in transaction.batches(component.events, part):
            yield events.filter(pl.col(key).is_in(wanted))


def rebuild(transaction: Transaction, component: Component, ids: Collection[str]) -> None:
    parts, _ = derived(component, transaction.stage, stored_events(transaction, component, ids))
    remove_events(transaction, component, ids)
    transaction.add(parts)


def remove_events(
    transaction: Transaction,
    component: Component,
    ids: Collection[str],
    among: Collection[Part] | None = None,
) -> None:
    """With all that derives from them."""
    for table in component.event_tables:
        transaction.delete(table, component.id_column, ids, among)


def remove_runs(transaction: Transaction, ids: Collection[str]) -> None:
    """A source that is left with no run loses its row."""
    if not len(ids):
        return
    for component in COMPONENTS:  # first, since it is a run's own row that leads to its parts
        remove_events(transaction, component, ids)
    for component in COMPONENTS:
        transaction.delete(component.runs, component.id_column, ids)
    run_ids, is_removed = pl.col("run_ids").list, pl.element().is_in(list(ids))
    holders = transaction.read(SOURCES, run_ids.eval(is_removed).list.any())
    left = holders.with_columns(run_ids.filter(~is_removed)).filter(run_ids.len() > 0)
    transaction.update(SOURCES, holders, left)
