"""The timeline of a run or a build, as `show` prints it."""

import textwrap
from collections import Counter
from collections.abc import Mapping

import polars as pl

from bootlake.query.timeline import Timeline
from bootlake.schema import Row
from bootlake.terminal import visible

_WIDTH = 80
_FAILED_STARTS_SHOWN = 2  # of each node
_STRETCHES_SHOWN = 6  # of each phase


def timeline_text(timeline: Timeline) -> str:
    sections = [_build_lines(timeline.build, timeline)] if timeline.build else []
    failed_starts = Counter[str]()
    for run in timeline.runs:
        failed_starts[run["title"]] += bool(run["is_failed_start"])
        if not run["is_failed_start"] or failed_starts[run["title"]] <= _FAILED_STARTS_SHOWN:
            rows, path = (x.filter(run_id=run["run_id"]) for x in (timeline.rows, timeline.path))
            stops = [each for each in timeline.stops if each["run_id"] == run["run_id"]]
            sections.append(_run_lines(run, rows, path, stops))
    notes = [
        _hanging("", f"{title}: {count - _FAILED_STARTS_SHOWN} more failed starts are not shown")
        for title, count in failed_starts.items()
        if count > _FAILED_STARTS_SHOWN
    ]
    if timeline.runs:
        sections.append(
            [
                *notes,
                "The median and the p95 are the usual ones. A ! marks what came after the p95.",
            ]
        )
    return "\n\n".join("\n".join(lines) for lines in sections) + "\n"


def _build_lines(build: Row, timeline: Timeline) -> list[str]:
    runs, step = timeline.runs, timeline.failed_step
    lines = _fact_lines(
        {
            "build": f"{build['title']} ({build['build_id']})",
            "result": build["result"] or "not known",
            "started": f"{build['started_at']:%Y-%m-%d %H:%M:%S} UTC",
            "failed in": ": ".join(filter(None, [step["title"], step["error"]])) if step else "",
            "at": f"{step['path']}:{step['line_number']}" if step else "",
            "folder": "" if runs else build["path"],
            "logs": "" if runs else "it left no API server log",
        }
    )
    # On one line, or it could not be clicked.
    return [*lines, f"{'url':<11}{visible(build['url'])}"] if build["url"] else lines


def _run_lines(run: Row, rows: pl.DataFrame, path: pl.DataFrame, stops: list[Row]) -> list[str]:
    labels = ", ".join(f"{key}={value}" for key, value in (run["labels"] or {}).items())
    logged_s = (run["ended_at"] - run["started_at"]).total_seconds()
    facts = {
        "run": f"{run['title']} ({run['run_id']})",
        "file": run["path"],
        "server": f"{run['version'] or 'unknown version'} on {run['host'] or 'an unknown host'}",
        "started": f"{run['started_at']:%Y-%m-%d %H:%M:%S} UTC ({run['start_kind']})",
        "last line": f"after {logged_s:.1f} s (end: {run['end_kind']})",
        "cluster": "" if run["cluster_id"] == run["run_id"] else f"that of {run['cluster_id']}",
        "labels": labels,
        "cohort": run["cohort"],
        "traces": "" if run["traces_logged"] else "not logged, so no stall can show",
    }
    header = f"{'at s':>8} {'median':>9} {'p95':>9}   what happened"
    # On one line, so that it can be searched for.
    end = f"{'end cause':<11}{run['end_cause']}: {visible(run['end_detail'] or '')}"
    lines = [*_fact_lines(facts), *([end] if run["end_cause"] else [])]
    timed = rows.filter(pl.col("what") != "delay").iter_rows(named=True)
    lines += [*_phase_lines(rows, path), *(line for stop in stops for line in _stop_lines(stop))]
    return [*lines, "", header, *map(_row_line, timed)]


def _stop_lines(stop: Row) -> list[str]:
    phase = f"{stop['from_milestone']} -> {stop['to_milestone']}"
    cause = " ".join(filter(None, [stop["cause"], stop["culprit"], f"({stop['certainty']})."]))
    return [
        _phase_line(phase, "no end", stop["usual_s"]),
        _cause_line(f"{cause} {stop['evidence']}"),
    ]


def _phase_line(name: str, took: str, usual_s: float | None) -> str:
    usual = "" if usual_s is None else f"{usual_s:.2f}"
    return _hanging(f"{took:>8} {usual:>9}   ", name)


def _cause_line(text: str) -> str:
    return _hanging(f"{'cause:':>27} ", text)


def _phase_lines(rows: pl.DataFrame, path: pl.DataFrame) -> list[str]:
    causes = dict(rows.filter(what="delay")["phase", "detail"].iter_rows())
    phases = rows.drop_nulls("phase").unique("phase", keep="first", maintain_order=True)
    lines, columns = [], ["phase", "duration_s", "usual_s", "phase_number"]
    if (before := path.filter(to_milestone="start")).height:
        lines.append(_phase_line("before the cluster", f"{before['duration_s'].sum():.2f}", None))
        lines += _path_lines(before)
    for phase, duration_s, usual_s, number in phases[columns].iter_rows():
        took = "never" if duration_s is None else f"{duration_s:.2f}"
        name = phase if number else f"{phase} (beside the chain)"
        lines.append(_phase_line(name, took, usual_s))
        lines += _path_lines(path.filter(to_milestone=phase.partition(" -> ")[2]))
        if phase in causes:
            lines.append(_cause_line(causes[phase]))
    return ["", f"{'took s':>8} {'usual s':>9}   phase", *lines] if lines else []


def _path_lines(path: pl.DataFrame) -> list[str]:
    """The longest stretches, in their order. The servers' own start needs no line."""
    seconds = pl.col("duration_s")
    if set(path["activity"]) <= {"control_plane"}:
        return []
    is_shown = (seconds.rank("ordinal", descending=True) <= _STRETCHES_SHOWN) & (
        seconds >= seconds.sum() / 50
    )
    lines = []
    for row in path.filter(is_shown).iter_rows(named=True):
        step = f"(in {row['step']})" if row["step"] and row["activity"] != "step" else None
        text = " ".join(filter(None, [row["activity"], row["subject"], step]))
        lines.append(_hanging(f"{row['duration_s']:>27.2f} ", text))
    if (rest := path.filter(~is_shown))["duration_s"].sum() >= 0.005:
        lines.append(f"{rest['duration_s'].sum():>27.2f} {rest.height} shorter")
    return lines


def _row_line(row: Row) -> str:
    at, p50, p95 = (
        "" if row[name] is None else f"{row[name]:.2f}"
        for name in ("elapsed_s", "fleet_p50_s", "fleet_p95_s")
    )
    late = "!" if at and p95 and row["elapsed_s"] > row["fleet_p95_s"] else " "
    text = row["detail"] if row["what"] == "milestone" else f"{row['what'].upper()} {row['detail']}"
    if row["component"] != "kube-apiserver":
        text = f"[{row['component']}] {text}"
    if row["logged_by"]:
        text += f" (logged by {row['logged_by']})"
    return _hanging(f"{at:>8} {p50:>9} {p95:>9} {late} ", text)


def _fact_lines(facts: Mapping[str, str | None]) -> list[str]:
    return [_hanging(f"{name:<11}", text) for name, text in facts.items() if text]


def _hanging(start: str, text: str) -> str:
    return textwrap.fill(
        visible(text),
        _WIDTH,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_on_hyphens=False,
    )
