"""Read a store without its lock."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from bootlake.errors import BootlakeError, DamageError, StoreError, cause
from bootlake.store.layout import Layout
from bootlake.store.locking import locked
from bootlake.store.manifest import Manifest

T = TypeVar("T")
_ATTEMPTS = 20


def consistently(layout: Layout, work: Callable[[Path, Manifest], T]) -> T:
    """Do `work` on one committed state; again, if a commit took its parts away meanwhile."""
    for _ in range(_ATTEMPTS):
        _roll_forward(layout)
        try:
            tree, manifest = layout.require()
        except OSError as error:
            raise StoreError(f"cannot open the store at {layout.root}: {cause(error)}") from error
        try:
            return work(tree, manifest)
        except BootlakeError as error:
            if layout.snapshot() != (tree, manifest):
                continue
            lost = [part for part in manifest.parts if not (tree / part.path).exists()]
            if lost and not isinstance(error, DamageError):
                raise DamageError(f"{tree / lost[0].path} is missing") from error
            raise
    raise StoreError(f"the store at {layout.root} changed under {_ATTEMPTS} readings in a row")


def _roll_forward(layout: Layout) -> None:
    """Put in its place a tree that a crash left between two renames, if that needs no wait."""
    if layout.is_between_renames():
        with suppress(StoreError, OSError), locked(layout.lock, 0, lambda _: None):
            layout.recover()
