"""`store label`."""

from collections.abc import Mapping

from bootlake.ingest.evidence import BY_HAND
from bootlake.schema import COPIES, RUNS
from bootlake.store.transaction import Transaction


def label(transaction: Transaction, run_id: str, labels: Mapping[str, str]) -> None:
    """Set labels that no later ingest overrides."""
    changes = ((RUNS, "labels", labels), (COPIES, "label_origins", dict.fromkeys(labels, BY_HAND)))
    for table, column, new in changes:
        row = transaction.lookup(table, "run_id", [run_id]).row(0, named=True)
        merged = dict(sorted({**(row[column] or {}), **new}.items())) or None
        if merged != row[column]:
            transaction.upsert(table, table.frame([row | {column: merged}]))
