"""Open a store to change it."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bootlake.errors import DamageError, StoreError, cause
from bootlake.facts.committing import RULES
from bootlake.facts.deriving import Progress
from bootlake.migrations import is_outdated, upgrade
from bootlake.schema import FORMAT_VERSION
from bootlake.store import spares
from bootlake.store.layout import Layout
from bootlake.store.locking import Notify, locked
from bootlake.store.manifest import Manifest
from bootlake.store.transaction import OnDamage, Transaction, refuse


@contextmanager
def writing(
    layout: Layout,
    lock_timeout: float,
    notify: Notify,
    progress: Progress,
    on_damage: OnDamage = refuse,
    *,
    create: bool = False,
    dry_run: bool = False,
) -> Iterator[Transaction]:
    """Wait for the lock, and bring a store up to today's format and rules."""
    _check_place(layout, create=create)
    with staging(layout, lock_timeout, notify, dry_run=dry_run) as stage:
        snapshot = layout.snapshot() or (layout.current, Manifest())
        transaction = Transaction(layout, stage, snapshot, on_damage, dry_run=dry_run)
        transaction.check_sizes()
        if is_outdated(snapshot[1]):
            version = transaction.format_version
            if version < FORMAT_VERSION and not dry_run:
                notify(f"upgrading the store from format {version} to {FORMAT_VERSION}")
            elif not dry_run:
                notify("reparsing the stored runs with newer rules")
            upgrade(transaction, progress)
            transaction.commit(FORMAT_VERSION)
        transaction.rules = RULES
        yield transaction
        if not dry_run:
            spares.keep(layout)


@contextmanager
def alone(layout: Layout, lock_timeout: float, notify: Notify) -> Iterator[None]:
    """Hold the lock over several changes, of which the first may make the store."""
    _check_place(layout, create=True)
    with ExitStack() as stack:
        with _write_errors(layout):
            layout.root.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(layout.lock, lock_timeout, notify))
        yield


def _check_place(layout: Layout, *, create: bool) -> None:
    with _write_errors(layout):
        if not create:
            layout.require()
        elif not layout.snapshot():
            layout.refuse_if_occupied()


@contextmanager
def staging(
    layout: Layout, lock_timeout: float, notify: Notify, *, dry_run: bool
) -> Iterator[Path]:
    """A folder for new parts, under the lock. A dry run gets a temporary one, and takes no lock."""
    with _write_errors(layout):
        if dry_run:
            with tempfile.TemporaryDirectory(prefix="bootlake-") as stage:
                yield Path(stage)
            return
        layout.root.mkdir(parents=True, exist_ok=True)
        with locked(layout.lock, lock_timeout, notify):
            with suppress(DamageError):
                layout.snapshot()  # refuses a newer format, which the last writer may have left
            layout.recover()
            layout.stage.mkdir(parents=True)
            try:
                yield layout.stage
            finally:
                with suppress(OSError):
                    layout.recover()


@contextmanager
def _write_errors(layout: Layout) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"cannot write to the store at {layout.root}: {cause(error)}",
            "what was committed before stands; the same command goes on from there",
        ) from error
