"""`store label`."""

from collections.abc import Collection, Mapping

from bootlake.ingest import builds
from bootlake.ingest.evidence import BY_HAND
from bootlake.schema import BUILD_FOLDERS, COPIES, RUNS, Table
from bootlake.store.transaction import Transaction


def label(
    transaction: Transaction,
    run_ids: Collection[str],
    build_id: str | None,
    labels: Mapping[str, str],
) -> None:
    """Set labels that no later ingest overrides, on runs and on the build that was named."""
    _add(transaction, RUNS, run_ids, "labels", labels)
    _add(transaction, COPIES, run_ids, "label_origins", dict.fromkeys(labels, BY_HAND))
    build_ids = builds.link(transaction, run_ids)
    if build_id:
        build_ids.add(build_id)
        _add(transaction, BUILD_FOLDERS, [build_id], "set_labels", labels)
    elif "result" in labels:  # a run's result is its build's
        _add(transaction, BUILD_FOLDERS, build_ids, "set_labels", {"result": labels["result"]})
    builds.refresh(transaction, build_ids)


def _add(
    transaction: Transaction,
    table: Table,
    keys: Collection[str],
    column: str,
    pairs: Mapping[str, str],
) -> None:
    changed = []
    for row in transaction.lookup(table, table.key[0], keys).iter_rows(named=True):
        merged = dict(sorted({**(row[column] or {}), **pairs}.items())) or None
        if merged != row[column]:
            changed.append(row | {column: merged})
    transaction.upsert(table, table.frame(changed))
