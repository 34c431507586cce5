"""`store reparse`."""

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.ingest import rebuilding
from bootlake.ingest.summary import Progress
from bootlake.store.transaction import Transaction


def reparse(transaction: Transaction, progress: Progress) -> int:
    """Read every stored event again, with today's rules. Returns the number of runs."""
    done, run_count = 0, 0
    total = sum(part.rows for each in COMPONENTS for part in transaction.parts(each.events))
    for component in COMPONENTS:
        old = [part for table in component.event_tables for part in transaction.parts(table)]
        facts = []
        for part in transaction.parts(component.events):
            events = map(component.reread, rebuilding.stored_events(transaction, component, part))
            facts.append(rebuilding.add_events(transaction, component, events))
            done += part.rows
            progress(done, total)
        transaction.drop(old)
        if facts:
            new = pl.concat(facts).rename({"run_id": component.id_column})
            runs = transaction.read(component.runs, pl.lit(True))
            transaction.upsert(
                component.runs, runs.update(new, component.id_column, include_nulls=True)
            )
            run_count += runs.height
    return run_count
