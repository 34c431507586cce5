"""`ingest`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from bootlake import errors
from bootlake.cli import printing
from bootlake.cli.options import LockTimeout, Place, Rows, grouped, pair, size
from bootlake.store.locking import LOCK_TIMEOUT_S
from bootlake.terminal import visible

if TYPE_CHECKING:
    from bootlake.ingest.summary import Summary

_LISTED = 20


@dataclass
class Inputs:
    paths: Annotated[
        list[str],
        Argument(
            metavar="PATH...",
            help="Files, folders, archives, s3://, gs:// and https:// URLs, addresses of Zuul, "
            "Prow and GitHub Actions, or - for standard input.",
        ),
    ]
    label: Annotated[
        list[str] | None, Option(metavar="K=V", help="Label these runs. Repeatable.")
    ] = None
    label_from: Annotated[
        list[str] | None,
        Option(metavar="REGEX", help="Label runs by named groups over their path. Repeatable."),
    ] = None
    year: Annotated[
        int | None, Option(metavar="YYYY", help="The year of logs that do not show it.")
    ] = None
    tz: Annotated[
        str | None, Option(metavar="ZONE", help="The zone of logs that do not show it. Else UTC.")
    ] = None
    jobs: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help="Worker processes. Else one for each usable core, up to 8."
        ),
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Parse on this Dask cluster.")
    ] = None
    force: Annotated[
        bool, Option("--force", help="Read unchanged files too, and restore pruned runs.")
    ] = False
    max_file_size: Annotated[
        str, Option(metavar="SIZE", help="The limit for one file, decompressed.")
    ] = "16GiB"
    skip: Annotated[
        list[str] | None,
        Option(
            metavar="COMPONENT",
            help="Leave out audit, etcd, controllers, steps, objects, kubelet, containerd or "
            "cri-o. Repeatable.",
        ),
    ] = None
    newer_than: Annotated[
        str | None,
        Option(
            metavar="SPAN",
            help="Leave older builds and files out of a listing. For a CI's builds, else 30d.",
        ),
    ] = None
    lock_timeout: LockTimeout = LOCK_TIMEOUT_S

    @property
    def options(self) -> dict[str, Any]:
        """As `Lake` takes them."""
        return {
            "labels": dict(pair(text, "--label") for text in self.label or ()),
            "label_from": self.label_from or (),
            "year": self.year,
            "tz": self.tz,
            "jobs": self.jobs,
            "scheduler": self.scheduler,
            "force": self.force,
            "max_file_bytes": size(self.max_file_size),
            "skip": self.skip or (),
            "newer_than": self.newer_than,
        }


def problem_lines(summary: "Summary", most: int) -> list[str]:
    lines = summary.problems
    if more := len(lines[most:]):
        lines = [*lines[:most], f"... and {more} more: `bootlake query ingest_problems` lists them"]
    return list(map(visible, lines))


def sentence(summary: "Summary") -> str:
    rare = {"corrected": summary.corrected, "pruned before and left out": summary.pruned}
    runs = {"added": summary.added, "replaced": summary.replaced, "unchanged": summary.unchanged}
    runs |= {word: count for word, count in rare.items() if count}
    text = f"runs: {', '.join(f'{count} {word}' for word, count in runs.items())}"
    if summary.log_count:
        text += f"; other logs: {summary.log_count}"
    if summary.build_count:
        text += f"; builds: {summary.build_count}"
    if summary.running_count:
        text += f"; still running: {summary.running_count}"
    text += f"; files: {summary.skipped} skipped, {summary.failed} failed\n"
    if count := summary.year_from_mtime:
        text += f"the year of {_runs(count)} rests on a file's mtime; --year sets it\n"
    if count := summary.zone_assumed:
        text += f"the zone of {_runs(count)} is taken to be UTC, with no evidence; --tz sets it\n"
    return text


def _runs(count: int) -> str:
    return f"{count} {'run' if count == 1 else 'runs'}"


@grouped
def ingest(
    inputs: Inputs,
    place: Place,
    rows: Rows,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what would change, and change nothing.")
    ] = False,
) -> None:
    """Read logs into the store. What it has already is left alone."""
    lake = place.lake(inputs.lock_timeout)
    summary = lake.ingest(inputs.paths, dry_run=dry_run, **inputs.options)
    printing.end_progress()
    for line in problem_lines(summary, _LISTED):
        printing.remark(line)
    if printing.format_of(rows.format, rows.output) == "table":
        printing.write(
            ("dry run, nothing is changed; " if dry_run else "") + sentence(summary), rows.output
        )
    else:
        import polars as pl

        names = (
            "added",
            "replaced",
            "corrected",
            "unchanged",
            "pruned",
            "skipped",
            "failed",
            "year_from_mtime",
            "build_count",
            "log_count",
            "zone_assumed",
            "running_count",
        )
        printing.rows(
            pl.DataFrame({name: [getattr(summary, name)] for name in names}),
            rows.format,
            rows.output,
        )
    if summary.found_nothing:
        raise summary.no_log(inputs.paths)
    if summary.has_new_failures:
        raise Exit(errors.Exit.SOME_INPUTS_FAILED)
