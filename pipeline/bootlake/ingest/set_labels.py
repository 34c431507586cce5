"""Write labels that no later ingest overrides."""

from collections.abc import Collection, Mapping

from bootlake.ingest.evidence import BY_HAND
from bootlake.schema import BUILD_FOLDERS, COPIES, RUNS, Table
from bootlake.store.transaction import Transaction


def on_runs(transaction: Transaction, run_ids: Collection[str], labels: Mapping[str, str]) -> None:
    _add(transaction, RUNS, run_ids, "labels", labels)
    _add(transaction, COPIES, run_ids, "label_origins", dict.fromkeys(labels, BY_HAND))


def on_builds(
    transaction: Transaction, build_ids: Collection[str], labels: Mapping[str, str]
) -> None:
    _add(transaction, BUILD_FOLDERS, build_ids, "set_labels", labels)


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
