"""`store ...`."""

from typing import Annotated

from typer import Argument, Option

from bootlake.cli import printing
from bootlake.cli.options import LockTimeout, Place, Rows, Run, grouped, pair
from bootlake.store.locking import LOCK_TIMEOUT_S


@grouped
def info(rows: Rows, place: Place) -> None:
    """Show rows, files and bytes by table."""
    printing.rows(place.lake().info(), rows.format, rows.output)


@grouped
def verify(place: Place) -> None:
    """Check the manifest, checksums, keys and references."""
    lake = place.lake()
    lake.verify()
    printing.write(f"ok: the store at {lake.path} is sound\n")


@grouped
def repair(
    rows: Rows,
    place: Place,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what would be done, and change nothing.")
    ] = False,
    lock_timeout: LockTimeout = LOCK_TIMEOUT_S,
) -> None:
    """Mend a damaged store, and list the runs that it has lost."""
    lost = place.lake(lock_timeout).repair(dry_run=dry_run)
    printing.end_progress()
    if lost.height or printing.format_of(rows.format, rows.output) != "table":
        printing.rows(lost, rows.format, rows.output)
    which = "runs and logs that would be" if dry_run else "runs and logs"
    printing.remark(f"{which} taken out: {lost.height}")


@grouped
def compact(place: Place, lock_timeout: LockTimeout = LOCK_TIMEOUT_S) -> None:
    """Merge small files, and sort large tables into files by date."""
    lake = place.lake(lock_timeout)
    before = lake.info()["file_count"].sum()
    lake.compact()
    printing.write(f"{before} files are now {lake.info()['file_count'].sum()}\n")


@grouped
def prune(
    rows: Rows,
    place: Place,
    before: Annotated[
        str | None, Option(metavar="DATE", help="The runs and builds that started before this.")
    ] = None,
    run: Annotated[
        list[str] | None, Option("--run", metavar="RUN", help="This run or build. Repeatable.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the runs, and delete nothing.")
    ] = False,
    lock_timeout: LockTimeout = LOCK_TIMEOUT_S,
) -> None:
    """Delete runs. They stay out of later ingests, unless with --force."""
    pruned = place.lake(lock_timeout).prune(before=before, runs=run or (), dry_run=dry_run)
    printing.rows(pruned, rows.format, rows.output)
    which = "runs that would be" if dry_run else "runs"
    printing.remark(f"{which} pruned: {pruned.height}")


@grouped
def reparse(place: Place, lock_timeout: LockTimeout = LOCK_TIMEOUT_S) -> None:
    """Rebuild all that derives from events, with today's rules."""
    printing.write(f"runs reparsed: {place.lake(lock_timeout).reparse()}\n")


@grouped
def label(
    run: Run,
    labels: Annotated[list[str], Argument(metavar="K=V...", help="The labels to set.")],
    place: Place,
    lock_timeout: LockTimeout = LOCK_TIMEOUT_S,
) -> None:
    """Label a run or a build with what is known only later, such as its result."""
    place.lake(lock_timeout).label(run, dict(pair(text, "label") for text in labels))
