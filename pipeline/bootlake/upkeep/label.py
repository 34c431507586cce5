"""`store label`."""

from collections.abc import Collection, Mapping

from bootlake.ingest import builds, set_labels
from bootlake.store.transaction import Transaction


def label(
    transaction: Transaction,
    run_ids: Collection[str],
    build_id: str | None,
    labels: Mapping[str, str],
) -> None:
    """Set labels that no later ingest overrides, on runs and on the build that was named."""
    set_labels.on_runs(transaction, run_ids, labels)
    build_ids = builds.link(transaction, run_ids)
    if build_id:
        build_ids.add(build_id)
        set_labels.on_builds(transaction, [build_id], labels)
    elif "result" in labels:  # a run's result is its build's
        set_labels.on_builds(transaction, build_ids, {"result": labels["result"]})
    builds.refresh(transaction, build_ids)
