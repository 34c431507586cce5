"""Changes to stored runs that need no raw log."""

from collections.abc import Mapping, Sequence

import polars as pl

from bootlake.ingest import removal
from bootlake.ingest.copies import BY_HAND
from bootlake.ingest.job import Progress
from bootlake.schema import COPIES, EVENTS, RUNS
from bootlake.store.transaction import Transaction


def prune(transaction: Transaction, run_ids: Sequence[str]) -> None:
    """Delete runs, and remember their ids so that the next ingest leaves them out."""
    removal.remove_runs(transaction, run_ids)
    transaction.upsert(COPIES, [{"run_id": run_id, "pruned": True} for run_id in run_ids])


def label(transaction: Transaction, run_id: str, labels: Mapping[str, str]) -> None:
    """Set labels that no later ingest overrides."""
    changes = ((RUNS, "labels", labels), (COPIES, "label_origins", dict.fromkeys(labels, BY_HAND)))
    for table, column, new in changes:
        row = transaction.lookup(table, "run_id", [run_id]).row(0, named=True)
        merged = dict(sorted({**(row[column] or {}), **new}.items()))
        if merged != row[column]:
            transaction.upsert(table, [row | {column: merged}])


def reparse(transaction: Transaction, progress: Progress) -> int:
    """Returns the number of runs."""
    from bootlake.ingest import rebuilding

    done, total = 0, sum(part.rows for part in transaction.parts(EVENTS))

    def advance(rows: int) -> None:
        nonlocal done
        progress(done := done + rows, total)

    facts = rebuilding.reparse(transaction, advance)
    runs = transaction.read(RUNS, pl.lit(True)).to_dicts()
    transaction.upsert(RUNS, [run | facts[run["run_id"]] for run in runs])
    return len(runs)
