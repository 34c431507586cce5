"""Bring a store of an older format up to date, in one commit."""

from collections.abc import Iterator
from contextlib import contextmanager

from bootlake.schema import EVENTS
from bootlake.store import parts
from bootlake.store import transaction as transactions
from bootlake.store.layout import Layout
from bootlake.store.manifest import FORMAT_VERSION
from bootlake.store.transaction import Notify, Transaction


@contextmanager
def writing(
    layout: Layout,
    lock_timeout: float,
    notify: Notify,
    *,
    create: bool = False,
    dry_run: bool = False,
) -> Iterator[Transaction]:
    """A transaction on a store of today's format. A dry run leaves the format as it is."""
    with transactions.writing(layout, lock_timeout, notify, create=create, dry_run=dry_run) as own:
        if own.format_version < FORMAT_VERSION and not dry_run:
            notify(f"upgrading the store from format {own.format_version} to {FORMAT_VERSION}")
            _add_indexes(own)
            own.commit()
        yield own


def _add_indexes(transaction: Transaction) -> None:
    """All that format 1 lacks."""
    from bootlake.ingest.outputs import Indexes

    for part in transaction.parts(EVENTS):
        indexes = Indexes(transaction.stage, part.parser_version)
        for events in parts.batches(transaction.path(part), EVENTS):
            indexes.write(events)
        transaction.add(indexes.close())
