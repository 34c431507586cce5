"""A run's timeline, as `show` prints it."""

import textwrap

import polars as pl

from bootlake.schema import Row
from bootlake.terminal import visible

_WIDTH = 80


def timeline_text(run: Row, rows: pl.DataFrame) -> str:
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
    for row in rows.iter_rows(named=True):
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
