"""The commands that read the store."""

import sys
import textwrap
from json import detect_encoding
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bootlake.cli import printing
from bootlake.cli.options import OutputFile, Place, Rows, Run, Runs, grouped, pair
from bootlake.terminal import visible

if TYPE_CHECKING:
    from bootlake.lake import Timeline

_WIDTH = 80


@grouped
def queries(rows: Rows, place: Place) -> None:
    """List the queries, with their questions and parameters."""
    printing.rows(place.lake().queries(), rows.format, rows.output)


@grouped
def query(
    name: Annotated[str, Argument(help="A query's name, or the path of a .sql file.")],
    runs: Runs,
    rows: Rows,
    place: Place,
    param: Annotated[
        list[str] | None,
        Option("-p", "--param", metavar="NAME=VALUE", help="Set a parameter. Repeatable."),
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
    printing.rows(place.lake().query(name, params, **runs.filters), rows.format, rows.output)


@grouped
def sql(
    text: Annotated[
        str, Argument(help="One SELECT statement, or - to read it from standard input.")
    ],
    runs: Runs,
    rows: Rows,
    place: Place,
) -> None:
    """Run your own SQL over the tables and views."""
    if text == "-":
        data = sys.stdin.buffer.read()
        text = data.decode(detect_encoding(data), errors="replace")
    printing.rows(place.lake().sql(text, **runs.filters), rows.format, rows.output)


@grouped
def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the files go.")],
    runs: Runs,
    place: Place,
) -> None:
    """Write every query as DIR/NAME.csv."""
    written = place.lake().export(folder, **runs.filters)
    printing.remark(f"wrote {len(written)} CSV files to {folder}")


@grouped
def show(run: Run, runs: Runs, rows: Rows, place: Place) -> None:
    """Show a run's timeline beside the fleet's."""
    timeline = place.lake().show(run, **runs.filters)
    if printing.format_of(rows.format, rows.output) == "table":
        printing.write(_timeline_text(timeline), rows.output)
    else:
        printing.rows(timeline.rows, rows.format, rows.output)


@grouped
def cat(run: Run, runs: Runs, place: Place, output: OutputFile = None) -> None:
    """Print a run's log back as klog text."""
    blocks = place.lake().cat(run, **runs.filters)
    for block in ["".join(blocks)] if output else blocks:
        if not printing.write(block, output):
            break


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


def _timeline_text(timeline: "Timeline") -> str:
    run = timeline.run
    labels = ", ".join(f"{key}={value}" for key, value in (run["labels"] or {}).items())
    logged_s = (run["ended_at"] - run["started_at"]).total_seconds()
    facts = {
        "run": f"{run['run_name']} ({run['run_id']})",
        "file": run["path"],
        "server": f"{run['version'] or 'unknown version'} on {run['host'] or 'an unknown host'}",
        "started": f"{run['started_at']:%Y-%m-%d %H:%M:%S} UTC ({run['start_kind']})",
        "last line": f"after {logged_s:.1f} s (end: {run['end_kind']})",
        "labels": labels,
        "traces": "" if run["traces_logged"] else "not logged, so no stall can show",
    }
    lines = [_hanging(f"{name:<11}", text) for name, text in facts.items() if text]
    lines += ["", f"{'at s':>8} {'fleet p50':>9} {'fleet p95':>9}"]
    for row in timeline.rows.iter_rows(named=True):
        at, p50, p95 = (
            "" if row[n] is None else f"{row[n]:.2f}"
            for n in ("elapsed_s", "fleet_p50_s", "fleet_p95_s")
        )
        late = "!" if at and p95 and row["elapsed_s"] > row["fleet_p95_s"] else " "
        text = (
            row["detail"]
            if row["what"] == "milestone"
            else f"{row['what'].upper()} {row['detail']}"
        )
        lines.append(_hanging(f"{at:>8} {p50:>9} {p95:>9} {late} ", text))
    return "\n".join([*lines, "", "! is later than the fleet's p95\n"])


def _hanging(start: str, text: str) -> str:
    return textwrap.fill(
        visible(text),
        _WIDTH,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_on_hyphens=False,
    )
