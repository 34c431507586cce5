"""`store label`."""

from collections.abc import Collection, Mapping

from bootlake.facts import committing
from bootlake.ingest import set_labels
from bootlake.schema import RUNS
from bootlake.store.transaction import Transaction


def label(
    transaction: Transaction,
    run_ids: Collection[str],
    build_id: str | None,
    labels: Mapping[str, str],
) -> None:
    """Set labels that no later ingest overrides, on runs and on the build that was named."""
    set_labels.on_runs(transaction, run_ids, labels)
    build_ids = [build_id] if build_id else []
    if build_id:
        set_labels.on_builds(transaction, build_ids, labels)
    elif "result" in labels:  # a run's result is its build's
        own = transaction.lookup(RUNS, "run_id", run_ids)["build_id"].drop_nulls()
        set_labels.on_builds(transaction, own.to_list(), {"result": labels["result"]})
    committing.refresh(transaction, run_ids, build_ids)
