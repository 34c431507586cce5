"""`check`, `gate`, `report` and `nightly`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from bootlake import errors
from bootlake.cli import printing
from bootlake.cli.ingest import Inputs, sentence
from bootlake.cli.options import By, Format, OutputFile, Place, Runs, grouped
from bootlake.terminal import visible

if TYPE_CHECKING:
    from bootlake.check.result import CheckResult
    from bootlake.schema import Row

CheckFormat = StrEnum("CheckFormat", [*map(str, Format), "junit"])  # type: ignore[misc]
FindingsFormat = Annotated[CheckFormat | None, Option(help="How to write the findings.")]
_FINDINGS_SHOWN, _REMARKS_SHOWN = 10, 10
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
    _write(result, printing.format_of(format, output), output)
    _remark(result)
    if not result.ok:
        raise Exit(errors.Exit.FINDINGS)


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
    _write(result, printing.format_of(format, output), output, is_stored=False)
    _remark(result)
    if not result.ok:
        raise Exit(errors.Exit.FINDINGS)
    if result.failed_input_count:
        raise Exit(errors.Exit.SOME_INPUTS_FAILED)


@grouped
def report(
    runs: Runs,
    place: Place,
    by: By = None,
    format: Annotated[
        ReportFormat | None,
        Option(help="markdown is the first part alone, for a job summary or a chat."),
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


@grouped
def nightly(
    inputs: Inputs,
    runs: Runs,
    place: Place,
    out: Annotated[
        Path, Option(metavar="DIR", help="Where the CSVs, the check and the report go.")
    ],
    by: By = None,
) -> None:
    """Ingest, export, report and check in one go."""
    from bootlake.query.selection import select

    lake, filters = place.lake(), runs.filters
    select(**filters, by=by)  # a mistyped date must not show only after an hour's ingest
    summary = inputs.ingest(place)
    printing.write(sentence(summary))
    # A night with no logs is a finding, if there are earlier nights to compare it with.
    problems = [summary.no_log(inputs.paths)] if summary.found_nothing else []
    if not lake.exists():
        raise problems[0]
    failed_count = sum(not failure.known for failure in summary.failures)
    result, failure = lake.publish(out, by=by, failed_input_count=failed_count, **filters)
    problems += [failure] if failure else []
    _write(result, "table", None)
    _remark(result)
    printing.remark(f"wrote {out / 'report.html'}, and the CSV files beside it")
    for problem in problems:
        printing.remark(f"error: {problem}")
    if not result.ok:
        raise Exit(errors.Exit.FINDINGS)
    if problems:
        raise Exit(errors.Exit.FAILED)
    if summary.has_new_failures:
        raise Exit(errors.Exit.SOME_INPUTS_FAILED)


def _write(
    result: "CheckResult", format: str, output: Path | None, *, is_stored: bool = True
) -> None:
    if format == "junit":
        printing.write(result.junit(), output)
    elif format != "table":
        printing.rows(result.findings, format, output)
    else:
        rows = result.most_pressing(result.findings.height if output else _FINDINGS_SHOWN)
        lines = [line for row in rows for line in _finding_lines(row, is_stored)]
        if more := result.findings.height - len(rows):
            lines.append(f"... and {more:,} more; --format csv, and check.csv, have them all")
        printing.write("".join(visible(line) + "\n" for line in lines), output)


def _finding_lines(row: "Row", is_stored: bool) -> list[str]:
    from bootlake.output.formats import place

    cohort = f" [{row['cohort']}]" if row["cohort"] else ""
    show = f" (bootlake show {row['run_id'] or row['build_id']})" if is_stored else ""
    further = {
        "changed": row["changed"],
        "cause": row["why"],
        "run" if row["run_id"] else "build": row["title"] + show,
        "at ": place(row),
        "url": row["url"],
        "acknowledged:": row["acknowledged"],
    }
    return [
        f"{row['finding']}{cohort}: {row['detail']}",
        *(f"    {name} {text}" for name, text in further.items() if text),
    ]


def _remark(result: "CheckResult") -> None:
    remarks = result.remarks
    for remark in remarks[:_REMARKS_SHOWN]:
        printing.note(remark)
    if more := len(remarks[_REMARKS_SHOWN:]):
        printing.note(f"... and {more:,} more such notes; --format junit, and check.xml, have them")
    printing.remark(result.verdict)
