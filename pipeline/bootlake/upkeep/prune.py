"""`store prune`."""

from collections.abc import Collection

from bootlake.ingest import builds, removal
from bootlake.schema import COPIES
from bootlake.store.transaction import Transaction


def prune(transaction: Transaction, run_ids: Collection[str], build_ids: Collection[str]) -> None:
    """Delete runs, and remember their ids so that the next ingest leaves them out.

    Their builds, and those of `build_ids`, go too unless they still have a run.
    """
    removal.remove_runs(transaction, run_ids)
    marks = COPIES.frame([{"run_id": run_id, "pruned": True} for run_id in run_ids])
    transaction.upsert(COPIES, marks)
    concerned = builds.link(transaction, run_ids).union(build_ids)
    builds.mark_pruned(transaction, concerned)
    builds.refresh(transaction, concerned)
