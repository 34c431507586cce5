"""`store reparse`."""

from collections.abc import Iterator

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.components.component import Component
from bootlake.facts import committing
from bootlake.ingest import overlaps, rebuilding
from bootlake.ingest.runs import with_facts
from bootlake.ingest.summary import Progress
from bootlake.schema import COMPONENT_LOGS, RUNS
from bootlake.store.manifest import Part
from bootlake.store.transaction import Transaction


def reparse(transaction: Transaction, progress: Progress) -> int:
    """Read every stored event again, with today's rules. Returns the number of runs."""
    old = {table: transaction.parts(table) for each in COMPONENTS for table in each.event_tables}
    done, total = 0, sum(part.rows for each in COMPONENTS for part in old[each.events])
    for component in COMPONENTS:
        runs = transaction.read(component.runs, component.is_own)
        facts = []
        for part in old[component.events]:
            events = _reread(transaction, component, part, runs[component.id_column])
            facts.append(rebuilding.add_events(transaction, component, events))
            done += part.rows
            progress(done, total)
        if runs.height:
            new = pl.concat(facts, how="diagonal").rename({"run_id": component.id_column})
            if component.runs is COMPONENT_LOGS:  # its rows can lack what another log has too
                new = new.drop("started_at", "ended_at")
            transaction.upsert(component.runs, with_facts(runs, new, component.id_column))
    transaction.drop([part for parts in old.values() for part in parts])
    committing.refresh_all(transaction)
    for component in COMPONENTS:
        run_ids = transaction.read(component.runs, component.is_fragment)[component.id_column]
        overlaps.count_once(transaction, component, run_ids.to_list())
    return sum(part.rows for part in transaction.parts(RUNS))


def _reread(
    transaction: Transaction, component: Component, part: Part, run_ids: pl.Series
) -> Iterator[pl.DataFrame]:
    """A part can hold another component's events too."""
    for events in transaction.batches(component.events, part):
        own = events.filter(pl.col(component.id_column).is_in(run_ids.implode()))
        if own.height:
            yield component.reread(own)
