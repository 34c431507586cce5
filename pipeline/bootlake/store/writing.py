"""Open a store to change it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bootlake.errors import StoreError, cause
from bootlake.schema import FORMAT_VERSION
from bootlake.store.layout import Layout
from bootlake.store.locking import Notify, locked
from bootlake.store.migrations import migrate
from bootlake.store.transaction import Transaction


@contextmanager
def writing(
    layout: Layout,
    lock_timeout: float,
    notify: Notify,
    *,
    create: bool = False,
    dry_run: bool = False,
) -> Iterator[Transaction]:
    """Wait for the lock, and migrate the store if its format is older.

    A dry run takes no lock, and writes to a temporary folder only.
    """
    try:
        if not create:
            layout.require()
        elif not layout.snapshot():
            layout.refuse_if_occupied()
        if dry_run:
            with tempfile.TemporaryDirectory(prefix="bootlake-") as stage:
                yield _up_to_date(Transaction(layout, Path(stage), dry_run=True), lambda _: None)
            return
        layout.root.mkdir(parents=True, exist_ok=True)
        with locked(layout.lock, lock_timeout, notify):
            layout.snapshot()  # refuses a newer format, which the last writer may have left
            layout.recover()
            layout.stage.mkdir(parents=True)
            try:
                yield _up_to_date(Transaction(layout, layout.stage), notify)
            finally:
                with suppress(OSError):
                    layout.recover()
    except OSError as error:
        raise StoreError(
            f"cannot write to the store at {layout.root}: {cause(error)}",
            "what was committed before stands; the same command goes on from there",
        ) from error


def _up_to_date(transaction: Transaction, notify: Notify) -> Transaction:
    if transaction.format_version < FORMAT_VERSION:
        notify(f"upgrading the store from format {transaction.format_version} to {FORMAT_VERSION}")
        migrate(transaction)
    return transaction
