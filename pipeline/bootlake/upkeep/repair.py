"""`store repair`.

- What derives from events is made anew, as `store reparse` would.
- A small table that nothing could give back comes from `spare/`. If that is gone too, the runs that
  lack their rows are taken out, or standing findings are told as new once more.
- The runs and logs of a lost part of events, requests, steps or objects are taken out. A build that
  is left with no run goes with them, so that it does not seem to have left no log.
- The manifest is made from the files, whose names hold the start of their checksums. Parts of
  formats 1 and 2 have no such names, and are then kept unchecked.
- A sound part that the manifest lacks is kept, and of two with the same run the newer counts. Any
  other Parquet file is set aside in `damaged/`.
"""

from os.path import isabs

import polars as pl

from bootlake.errors import StoreError
from bootlake.facts import committing, deriving, edits
from bootlake.facts.deriving import Progress
from bootlake.migrations import migrate
from bootlake.output import formats
from bootlake.read.files import is_gone
from bootlake.schema import (
    COPIES,
    FLAG,
    FORMAT_VERSION,
    INPUTS,
    PRUNED,
    RUNS,
    SIDECARS,
    SOURCES,
    TEXT,
    TIME,
)
from bootlake.store import compaction, inspection, manifest, parts, spares
from bootlake.store.layout import Layout
from bootlake.store.locking import Notify
from bootlake.store.survey import Survey, survey
from bootlake.store.transaction import Transaction
from bootlake.upkeep import wholeness
from bootlake.upkeep.wholeness import DERIVED_TABLES, EVENT_TABLES
from bootlake.writing import staging

_LOST = {"run_id": TEXT, "run_name": TEXT, "started_at": TIME, "path": TEXT, "file_exists": FLAG}


def repair(
    layout: Layout, lock_timeout: float, notify: Notify, progress: Progress, *, dry_run: bool
) -> pl.DataFrame:
    """All in one commit. Returns the runs and logs that are taken out."""
    if not layout.current.exists():
        layout.require()
    with staging(layout, lock_timeout, notify, dry_run=dry_run) as stage:
        began_with = _manifest_bytes(layout)
        found = survey(layout)
        row_faults = list(inspection.row_faults(found.tree, found.manifest_of(found.sound)))
        if _manifest_bytes(layout) != began_with:
            raise StoreError("the store has changed during this dry run", "try again")
        if not found.faults and not row_faults:
            notify(f"the store at {layout.root} is sound")
            return pl.DataFrame(schema=_LOST)
        for path, fault in found.faults or row_faults:  # after a lost file, these only echo it
            notify(f"{path}: {fault}")
        for name in dict.fromkeys(table.name for table, _ in found.spares):
            notify(f"the lost rows of {name} are safe in {layout.spare}")
        snapshot = found.tree, found.manifest_of([*found.sound, *found.unsound])
        transaction = Transaction(layout, stage, snapshot, dry_run=dry_run)
        lost, rewritten = _mend(transaction, found)
        if dry_run:
            return lost[list(_LOST)]
        if (
            row_faults
            or lost.height
            or found.incomplete & DERIVED_TABLES
            or not found.trusts_manifest
            or committing.outdated(transaction.parts(), transaction.rules)
        ):
            _rebuild(transaction, progress)
        else:
            committing.refresh_all(transaction)
        transaction.date_parts()
        compaction.tidy(transaction)
        outdated = {*rewritten, *(part.path for part in found.unsound), manifest.FILE_NAME}
        folder = layout.set_aside(outdated, {"taken-out.csv": formats.render(lost, "csv")})
        transaction.commit(FORMAT_VERSION)
        spares.keep(layout)
    notify(f"the store is mended; the files that it has dropped are in {folder}")
    if lost.height or found.incomplete.intersection(spares.TABLES):
        notify("the next ingest brings back what is lost, if it is given those logs")
    return lost[list(_LOST)]


def _mend(transaction: Transaction, found: Survey) -> tuple[pl.DataFrame, set[str]]:
    """Leave whole runs, each once. Returns the others, and the sound files that lose events."""
    transaction.drop(found.unsound)
    committing.drop_all(transaction)
    for table in EVENT_TABLES | DERIVED_TABLES:
        for part in transaction.parts(table):
            transaction.describe(part._replace(first_date=None, last_date=None))
    had_events = _event_files(transaction)
    wholeness.drop_repeats(transaction)
    for table, spare in found.spares:
        # An ingest since the damage can have written newer rows.
        is_newer = pl.col(table.key[0]).is_in(transaction.ids(table).implode())
        transaction.upsert(table, parts.read([spare], table, ~is_newer))
    migrate(transaction)
    # Files from a backup can bring back what has been pruned since.
    pruned = transaction.ids(PRUNED)
    lost = wholeness.broken_runs(transaction)
    deriving.remove_runs(transaction, pruned.to_list())
    lost = lost.filter(~pl.col("run_id").is_in(pruned.implode()))
    # A build whose runs are lost goes with them, or it would seem to have left no log.
    bereft = set(transaction.lookup(RUNS, "run_id", lost["run_id"])["build_id"].drop_nulls())
    deriving.remove_runs(transaction, lost["run_id"].to_list())
    edits.prune(transaction, bereft - set(pruned), is_meant=False)
    _forget(transaction, found, lost["run_id"])
    # Of a URL, or of standard input, it is not known.
    exists = [not is_gone(path) if path and isabs(path) else None for path in lost["path"]]
    lost = lost.with_columns(file_exists=pl.Series(exists, dtype=FLAG))
    return lost, had_events - _event_files(transaction)


def _event_files(transaction: Transaction) -> set[str]:
    return {part.path for table in EVENT_TABLES for part in transaction.parts(table)}


def _forget(transaction: Transaction, found: Survey, lost: pl.Series) -> None:
    """So that the next ingest parses the files of the lost runs again."""
    is_lost = pl.col("run_id").is_in(lost.implode())
    copies = transaction.read(COPIES, pl.lit(True))
    is_sure = not found.incomplete & {SOURCES, RUNS, SIDECARS, COPIES}
    left = copies.with_columns(
        is_stored=pl.col("is_stored")
        & ~is_lost
        & ~pl.col("run_id").is_in(transaction.ids(PRUNED).implode()),
        read_with=pl.when(is_sure, ~is_lost.any().over("family")).then("read_with"),
    )
    transaction.update(COPIES, copies, left)
    has_lost = pl.col("run_ids").list.eval(pl.element().is_in(lost.implode())).list.any()
    inputs = transaction.read(INPUTS, has_lost if is_sure else pl.lit(True))
    transaction.delete(INPUTS, "path", inputs["path"])


def _rebuild(transaction: Transaction, progress: Progress) -> None:
    for table in DERIVED_TABLES:
        transaction.drop(transaction.parts(table))
    committing.reparse(transaction, committing.outdated(transaction.parts(), None), progress)


def _manifest_bytes(layout: Layout) -> bytes | None:
    path = layout.current / manifest.FILE_NAME
    return path.read_bytes() if path.exists() else None
