"""`check`, `gate` and `report`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from bootlake import errors
from bootlake.cli import printing
from bootlake.cli.findings import MOST_PRINTED, finding_lines, note_lines
from bootlake.cli.ingest import Inputs
from bootlake.cli.options import By, Format, OutputFile, Place, Runs, grouped

if TYPE_CHECKING:
    from bootlake.check.verdict import CheckResult

CheckFormat = StrEnum("CheckFormat", [*map(str, Format), "junit"])  # type: ignore[misc]
FindingsFormat = Annotated[CheckFormat | None, Option(help="How to write the findings.")]
ReportFormat = StrEnum("ReportFormat", ["html", "markdown"])


@grouped
def check(
    runs: Runs,
    place: Place,
    by: By = None,
    format: FindingsFormat = None,
    output: OutputFile = None,
) -> None:
    """Compare each cohort's recent runs with its baseline. Exits 4 on findings."""
    result = place.lake().check(by=by, **runs.filters)
    _write(result, printing.format_of(format, output), output, place.show_options(runs, by))
    _remark(result)
    if not result.ok:
        raise Exit(errors.Exit.FINDINGS)
    if result.is_cut_off:
        raise Exit(errors.Exit.SOME_INPUTS_FAILED)


@grouped
def gate(
    inputs: Inputs,
    runs: Runs,
    place: Place,
    by: By = None,
    format: FindingsFormat = None,
    output: OutputFile = None,
) -> None:
    """Judge logs against the history of their job, and store nothing. Exits 4 on findings."""
    result = place.lake().gate(inputs.paths, by=by, **runs.filters, **inputs.options)
    _write(result, printing.format_of(format, output), output, show=None)
    _remark(result)
    if not result.ok:
        raise Exit(errors.Exit.FINDINGS)
    if not result.is_judged:
        raise Exit(errors.Exit.SOME_INPUTS_FAILED)


@grouped
def report(
    runs: Runs,
    place: Place,
    by: By = None,
    format: Annotated[
        ReportFormat | None,
        Option(help="markdown is a summary that fits in a chat message."),
    ] = None,
    output: OutputFile = None,
) -> None:
    """Write the morning's report: one HTML file that works offline."""
    kind = "markdown" if printing.format_of(format, output) == "markdown" else "html"
    if kind == "html" and not output:
        output = Path("report.html")
    printing.write(place.lake().report(format=kind, by=by, **runs.filters), output)
    if output:
        printing.remark(f"wrote {output}")


def _write(result: "CheckResult", format: str, output: Path | None, show: str | None) -> None:
    if format == "junit":
        printing.write(result.junit(), output)
    elif format != "table":
        printing.rows(result.findings, format, output)
    else:
        count = result.findings.height if output else MOST_PRINTED
        lines = finding_lines(result, count, show)
        printing.write("".join(f"{line}\n" for line in lines), output)


def _remark(result: "CheckResult") -> None:
    for line in (*note_lines(result), result.verdict):
        printing.remark(line)
