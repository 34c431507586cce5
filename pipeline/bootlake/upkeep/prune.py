"""`store prune`."""

from collections.abc import Sequence

from bootlake.ingest import removal
from bootlake.schema import COPIES
from bootlake.store.transaction import Transaction


def prune(transaction: Transaction, run_ids: Sequence[str]) -> None:
    """Delete runs, and remember their ids so that the next ingest leaves them out."""
    removal.remove_runs(transaction, run_ids)
    marks = COPIES.frame([{"run_id": run_id, "pruned": True} for run_id in run_ids])
    transaction.upsert(COPIES, marks)
