"""Second copies of the small tables that nothing else could give back.

One file of `runs` can hold the labels of years of runs whose logs are gone.
"""

import os
import shutil
from pathlib import Path

from bootlake.schema import (
    COMPONENT_LOGS,
    COPIES,
    NIGHTS,
    PAST_FINDINGS,
    PRUNED,
    RUNS,
    SEEN,
    SET_LABELS,
    SIDECARS,
    SOURCES,
    Table,
)
from bootlake.store import parts
from bootlake.store.layout import Layout
from bootlake.store.manifest import Part

TABLES = (
    *(SOURCES, RUNS, COMPONENT_LOGS, COPIES, SIDECARS, SET_LABELS, PRUNED),
    *(PAST_FINDINGS, NIGHTS, SEEN),
)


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
    for outdated in set(layout.spare.glob("*.spare")) - wanted.keys():
        outdated.unlink()


def sound(layout: Layout, table: Table) -> dict[str, Path]:
    """The table's spares by their checksums, which their names hold."""
    found = {path.name.split(".")[1]: path for path in layout.spare.glob(f"{table.name}.*.spare")}
    return {sha256: path for sha256, path in found.items() if parts.checksum(path) == sha256}


def _path(layout: Layout, part: Part) -> Path:
    """No glob for Parquet finds it."""
    return layout.spare / f"{part.table}.{part.sha256}.spare"
