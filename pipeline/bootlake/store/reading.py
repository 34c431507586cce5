"""Read a store without its lock."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from bootlake.errors import BootlakeError, DamageError, StoreError, cause
from bootlake.store.layout import Layout
from bootlake.store.manifest import Manifest
from bootlake.store.transaction import roll_forward

T = TypeVar("T")
_ATTEMPTS = 20


def consistently(layout: Layout, work: Callable[[Path, Manifest], T]) -> T:
    """Do `work` on one committed state; again, if a commit took its parts away meanwhile."""
    for _ in range(_ATTEMPTS):
        roll_forward(layout)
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
                raise StoreError(
                    f"{tree / lost[0].path} is missing",
                    "`bootlake store verify` lists what is damaged",
                ) from error
            raise
    raise StoreError(f"the store at {layout.root} changed under {_ATTEMPTS} readings in a row")
