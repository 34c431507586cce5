"""The commands that read the store."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bootlake.cli import completion, printing
from bootlake.cli.options import By, Format, OutputFile, Place, Rows, Run, Runs, grouped, pair
from bootlake.text import decoded

ExportFormat = StrEnum("ExportFormat", ["csv", "xlsx"])
ShowFormat = StrEnum("ShowFormat", [*map(str, Format), "trace"])  # type: ignore[misc]


@grouped
def queries(rows: Rows, place: Place) -> None:
    """List the queries, with their questions and parameters."""
    printing.rows(place.lake().queries(), rows.format, rows.output)


@grouped
def query(
    name: Annotated[
        str,
        Argument(
            help="A query's name, or the path of a .sql file.",
            autocompletion=completion.query_names,
        ),
    ],
    runs: Runs,
    rows: Rows,
    place: Place,
    by: By = None,
    param: Annotated[
        list[str] | None,
        Option(
            "-p",
            "--param",
            metavar="NAME=VALUE",
            help="Set a parameter. Repeatable.",
            autocompletion=completion.parameter_names,
        ),
    ] = None,
    show_sql: Annotated[
        bool, Option("--show-sql", help="Print the SQL, and do not run it.")
    ] = False,
) -> None:
    """Run one query."""
    if show_sql:
        printing.write(place.lake().query_text(name), rows.output)
        return
    params = dict(pair(text, "-p") for text in param or ())
    printing.rows(place.lake().query(name, params, by=by, **runs.filters), rows.format, rows.output)


@grouped
def sql(
    text: Annotated[
        str, Argument(help="One SELECT or PIVOT statement, or - to read it from standard input.")
    ],
    runs: Runs,
    rows: Rows,
    place: Place,
    by: By = None,
) -> None:
    """Run your own SQL over the tables and views."""
    if text == "-":
        text = decoded(sys.stdin.buffer.read(), errors="replace")
    printing.rows(place.lake().sql(text, by=by, **runs.filters), rows.format, rows.output)


@grouped
def export(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="Where the files go, or a workbook's own name.")
    ],
    runs: Runs,
    place: Place,
    by: By = None,
    format: Annotated[
        ExportFormat | None,
        Option(help="xlsx writes DIR/queries.xlsx: a summary, and a sheet for each query."),
    ] = None,
) -> None:
    """Write every query as DIR/NAME.csv or as one workbook, and the answers in DIR/tables/."""
    kind = "xlsx" if printing.format_of(format, folder) == "xlsx" else "csv"
    written = place.lake().export(folder, by=by, format=kind, **runs.filters)
    what = written[0] if kind == "xlsx" else f"{len(written)} CSV files, and tables/, to {folder}"
    printing.remark(f"wrote {what}")


@grouped
def show(
    run: Run,
    runs: Runs,
    place: Place,
    by: By = None,
    format: Annotated[
        ShowFormat | None,
        Option(help="How to write the rows. trace is Chrome's trace events, for Perfetto."),
    ] = None,
    output: OutputFile = None,
) -> None:
    """Show the timeline of a run, or of a build's runs, beside its cohort's."""
    from bootlake.output.timeline import timeline_text

    lake, kind = place.lake(), printing.format_of(format, output)
    if kind == "trace":
        printing.write(json.dumps(lake.trace(run, by=by, **runs.filters)) + "\n", output)
    elif kind == "table":
        printing.write(timeline_text(lake.show(run, by=by, **runs.filters)), output)
    else:
        printing.rows(lake.show(run, by=by, **runs.filters).rows, kind, output)


@grouped
def diff(a: Run, b: Run, runs: Runs, rows: Rows, place: Place, by: By = None) -> None:
    """Set two runs or builds side by side: phases, versions, flags, labels, add-ons, messages."""
    from bootlake.output.diff import diff_text

    frame = place.lake().diff(a, b, by=by, **runs.filters)
    if printing.format_of(rows.format, rows.output) == "table":
        printing.write(diff_text(frame), rows.output)
    else:
        printing.rows(frame, rows.format, rows.output)


@grouped
def cat(
    run: Run,
    runs: Runs,
    place: Place,
    output: OutputFile = None,
    lines: Annotated[
        str | None,
        Option(
            metavar="A-B",
            help="Only these lines, as findings number them. FILE:A-B names one of several files.",
        ),
    ] = None,
    start: Annotated[
        str | None,
        Option(
            "--from",
            metavar="TIME",
            help="Only from then on: seconds from the start, as `show` counts them, or a time in "
            "UTC such as 00:36:37.",
        ),
    ] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Only up to then.")] = None,
) -> None:
    """Print a run's log, or a build's logs, back as klog text."""
    blocks = place.lake().cat(run, lines=lines, start=start, end=end, **runs.filters)
    printing.write(blocks, output)


@grouped
def schema(
    rows: Rows,
    place: Place,
    duckdb: Annotated[
        bool, Option("--duckdb", help="Print an init script for stock DuckDB.")
    ] = False,
) -> None:
    """List the tables, views and columns, with their meaning."""
    if duckdb:
        printing.write(place.lake().duckdb_script(), rows.output)
    else:
        printing.rows(place.lake().schema(), rows.format, rows.output)
