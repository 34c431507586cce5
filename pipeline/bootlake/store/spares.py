"""Second copies of the small tables that nothing else could give back.

One file of `runs` can hold the labels of years of runs whose logs are gone.
"""

import os
import shutil
from pathlib import Path

from bootlake.schema import BUILD_FOLDERS, BUILD_RUNS, COMPONENT_LOGS, COPIES, RUNS, SOURCES
from bootlake.store import parts
from bootlake.store.layout import Layout
from bootlake.store.manifest import Part

TABLES = (SOURCES, RUNS, COMPONENT_LOGS, COPIES, BUILD_RUNS, BUILD_FOLDERS)
_SUFFIX = ".spare"  # no glob for Parquet finds it


def keep(layout: Layout) -> None:
    """Copy each sound part that has no sound spare, and delete the outdated. Needs the lock."""
    if not (snapshot := layout.snapshot()):
        return
    tree, manifest = snapshot
    wanted = {_path(layout, part): part for table in TABLES for part in manifest.of(table)}
    layout.spare.mkdir(exist_ok=True)
    for spare, part in wanted.items():
        if parts.fault_of(spare, part) and not parts.fault_of(tree / part.path, part):
            os.rename(shutil.copy(tree / part.path, layout.stage), spare)
    for outdated in set(layout.spare.glob(f"*{_SUFFIX}")) - wanted.keys():
        outdated.unlink()


def find(layout: Layout, part: Part) -> Path | None:
    """The part's spare, if it has one that is sound."""
    spare = _path(layout, part)
    return None if parts.fault_of(spare, part) else spare


def _path(layout: Layout, part: Part) -> Path:
    return (layout.spare / part.name).with_suffix(_SUFFIX)
