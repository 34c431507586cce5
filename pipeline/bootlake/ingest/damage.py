"""A damaged store takes new runs. Those that it has stay as they are until it is repaired."""

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.ingest.summary import Failure, Tally
from bootlake.ingest.tasks import Staged
from bootlake.schema import COPIES, Table
from bootlake.store.transaction import Transaction

_REASON = "a stored run of it cannot be changed until `bootlake store repair` has mended the store"
_RUN_TABLES = dict.fromkeys(table for each in COMPONENTS for table in (each.runs, COPIES))
_EVENT_TABLES = dict.fromkeys(table for each in COMPONENTS for table in each.event_tables)


def held_back(transaction: Transaction, staged: Staged, tally: Tally) -> Staged:
    """The task's result, less the inputs that would change a run whose rows may be damaged."""
    arrived = staged.files["run_ids"].explode().drop_nulls().unique()
    for table in (*_RUN_TABLES, *_EVENT_TABLES):
        transaction.candidates(table, table.key[0], arrived)  # checks them
    if not _has_damage(transaction, *_RUN_TABLES, *_EVENT_TABLES):
        return staged
    stored = pl.concat(transaction.ids(table) for table in (*_RUN_TABLES, *_EVENT_TABLES))
    is_stored = pl.col("run_ids").list.eval(pl.element().is_in(stored.implode())).list.any()
    waiting = staged.inputs.filter(is_stored)
    for path in waiting["path"]:
        tally.add_failure(Failure(path, _REASON))
    waits = pl.col("input").is_in(waiting["signature"].implode())
    tally.held_back.update(waiting["path"], staged.files.filter(waits)["path"])
    return staged._replace(
        files=staged.files.filter(~waits), inputs=staged.inputs.join(waiting, "path", "anti")
    )


def _has_damage(transaction: Transaction, *tables: Table) -> bool:
    return any(transaction.is_damaged(part) for each in tables for part in transaction.parts(each))
