"""`example`."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bootlake.cli import printing


def example(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
    until: Annotated[
        str, Option(metavar="DATE", help="When its last night has ended. A day alone: on that day.")
    ] = "now",
    url: Annotated[
        str, Option("--url", metavar="URL", help="Where you will serve the folder, for its links.")
    ] = "http://127.0.0.1:8000",
) -> None:
    """Generate a month of CI builds with known faults, to try bootlake on."""
    from bootlake.example.month import NIGHT_COUNT, NIGHT_LENGTH, write_month
    from bootlake.query.selection import moment

    start = moment(until)
    is_a_day = moment(until, end_of_day=True) - start >= timedelta(days=1)
    last_night = start if is_a_day else start - NIGHT_LENGTH
    count = write_month(folder, last_night.replace(minute=0, second=0, microsecond=0), url)
    printing.write(f"generated {count} builds of 4 jobs over {NIGHT_COUNT} nights in {folder}\n")
