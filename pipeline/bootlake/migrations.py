"""Bring a store of an older format up to date, one step for each format.

A writer commits the result. A reader keeps it in a temporary folder, and leaves the store alone.
"""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from bootlake.components.apiserver import milestones
from bootlake.components.apiserver.endpoints import endpoints
from bootlake.components.apiserver.failures import failures
from bootlake.errors import DamageError
from bootlake.facts import committing
from bootlake.schema import (
    BUILD_RUNS,
    BUILDS,
    COMPONENT_LOGS,
    ENDPOINTS,
    EVENTS,
    FAILURES,
    FORMAT_VERSION,
    RUN_MILESTONES,
    RUNS,
    Table,
)
from bootlake.store.layout import Layout
from bootlake.store.manifest import Snapshot
from bootlake.store.transaction import Transaction

Stage = Callable[[pl.DataFrame], pl.DataFrame]


def migrate(transaction: Transaction) -> None:
    """Take each step that the store lacks. They must all go in one commit."""
    for version in range(transaction.format_version + 1, FORMAT_VERSION + 1):
        STEPS[version](transaction)


def migrated(layout: Layout, stage: Path, snapshot: Snapshot) -> Transaction:
    """For a reader, who will be told of any damaged part that it opens."""
    transaction = Transaction(layout, stage, snapshot, lambda damage: None, dry_run=True)
    migrate(transaction)
    return transaction


def _to_format_2(transaction: Transaction) -> None:
    _add_index(transaction, FAILURES, failures)
    _add_index(transaction, RUN_MILESTONES, milestones.candidates, milestones.milestones)


def _to_format_3(transaction: Transaction) -> None:
    _add_index(transaction, ENDPOINTS, endpoints)


def _to_format_4(transaction: Transaction) -> None:
    links = transaction.read(BUILD_RUNS, pl.lit(True))
    transaction.drop(transaction.parts(BUILD_RUNS))
    for table in (RUNS, COMPONENT_LOGS, BUILDS):
        own = transaction.parts(table)
        if transaction.sound(own) != own:
            raise DamageError(f"the store cannot be upgraded while its {table.name} are damaged")
        rows = transaction.read(table, pl.lit(True))
        transaction.drop(own)
        transaction.append(table, rows.update(links, "run_id") if table is RUNS else rows)
    committing.refresh_all(transaction)


def _add_index(
    transaction: Transaction, table: Table, sift: Stage, finish: Stage = lambda rows: rows
) -> None:
    """`sift` gets some events at a time, and `finish` what that has kept of whole runs."""
    for part in transaction.parts(EVENTS):
        if transaction.sound([part]):
            kept = pl.concat(map(sift, transaction.batches(EVENTS, part)))
            transaction.append(table, finish(kept), part.parser_version)
        else:  # should it be restored from a backup, this has its user told to reparse
            transaction.describe(part._replace(parser_version=0))


# The step that leads to each format from the one before.
STEPS: dict[int, Callable[[Transaction], None]] = {
    2: _to_format_2,
    3: _to_format_3,
    4: _to_format_4,
}
