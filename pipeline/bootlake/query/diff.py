"""What `diff` shows: two runs or builds, side by side."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from bootlake.query import run_names
from bootlake.query.run_names import Named
from bootlake.query.session import Session
from bootlake.schema import Row

COLUMNS = dict.fromkeys(("what", "subject", "a", "b"), pl.String()) | dict.fromkeys(
    ("a_s", "b_s", "change_s"), pl.Float64()
)
LEAST_SHIFT_S = 0.5
_RUNS = """
SELECT runs.*, _run_title(runs) AS title, map_entries(labels) AS pairs FROM runs
WHERE list_contains($1, run_id) ORDER BY run_id != cluster_id, started_at, run_id
"""
_BUILD = """
SELECT _build_title(job, build) AS title, started_at, map_entries(labels) AS pairs
FROM stored_builds WHERE build_id = $1
"""
_MESSAGES = "FROM _differing_messages($1, $2)"


@dataclass
class _Side:
    title: str
    facts: dict[str, str | None]
    labels: dict[str, str]
    run_ids: list[str]  # the one whose times and flags count comes first
    times: dict[str, float] = field(default_factory=dict)  # by milestone, in their order
    chain: list[str] = field(default_factory=list)
    flags: dict[str, str] = field(default_factory=dict)
    # By activity and by what the subject is known as: that subject, and its seconds on the path.
    path: dict[tuple[str, str | None], tuple[str | None, float]] = field(default_factory=dict)


def diff(session: Session, names: tuple[str, str], notify: Callable[[str], None]) -> pl.DataFrame:
    named = [run_names.find(session, name) for name in names]
    shown = [run_id for each in named for run_id in each.run_ids]
    session.select(replace(session.selection, named_runs=shown or [""]))
    a, b = (_side(session, each, notify) for each in named)
    have_logs = a.run_ids and b.run_ids
    messages = session.frame(_MESSAGES, a.run_ids, b.run_ids).rows() if have_logs else []
    if not (a.flags and b.flags):
        notify("flags are not compared: a server prints them only with --v=1 or more")
    rows = [
        {"what": "name", "subject": "title", "a": a.title, "b": b.title},
        *(
            {"what": "version" if name == "version" else "fact", "subject": name}
            | {"a": a.facts.get(name), "b": b.facts.get(name)}
            for name in a.facts | b.facts
        ),
        *_phases(a, b),
        *(_paths(a, b) if a.path and b.path else ()),
        *(_milestones(a, b) if have_logs else ()),
        *_differences("label", a.labels, b.labels),
        *(_differences("flag", a.flags, b.flags) if a.flags and b.flags else ()),
        *({"what": "message", "subject": m, "a": str(x), "b": str(y)} for m, x, y in messages),
    ]
    change = (pl.col("b_s") - pl.col("a_s")).round(6)
    return pl.DataFrame(rows, COLUMNS).with_columns(change_s=change)


def _side(session: Session, named: Named, notify: Callable[[str], None]) -> _Side:
    runs = session.rows(_RUNS, named.run_ids)
    builds = session.rows(_BUILD, named.build_id)
    first = (builds or runs)[0]
    pairs = (pair for each in (*runs[:1], *builds) for pair in each["pairs"] or ())
    side = _Side(
        first["title"],
        {"started": f"{first['started_at']:%Y-%m-%d %H:%M:%S}"},
        {pair["key"]: pair["value"] for pair in pairs},
        [run["run_id"] for run in runs],
    )
    if not runs:
        notify(f"{side.title} left no API server log")
        return side
    if (count := len({run["cluster_id"] for run in runs})) > 1:
        notify(f"{side.title} has {count} clusters; the times and flags are those of the first")
    side.facts |= {
        "version": ", ".join(dict.fromkeys(run["version"] or "unknown" for run in runs)),
        "host": runs[0]["host"],
        "runs": str(len(runs)),
        "fatal ends": str(sum(run["end_kind"] == "fatal" for run in runs)),
    }
    reached = session.frame("FROM _named_milestones").filter(run_id=side.run_ids[0])
    side.times = dict(reached["milestone", "elapsed_s"].rows())
    side.chain = reached.drop_nulls().sort("phase_number")["milestone"].to_list()
    flags = session.frame("FROM _flags").filter(run_id=side.run_ids[0])
    side.flags = dict(flags["flag", "value"].rows())
    path = session.frame("FROM _named_paths").filter(run_id=side.run_ids[0])
    totals = path.group_by("activity", "name", maintain_order=True).agg(
        pl.last("subject"), pl.sum("duration_s")
    )
    side.path = {row[:2]: row[2:] for row in totals.iter_rows()}
    return side


def _paths(a: _Side, b: _Side) -> list[Row]:
    """What took another time on the two critical paths, the largest change first."""
    rows: list[Row] = []
    for key, (subject, _) in (a.path | b.path).items():
        a_s, b_s = (round(side.path.get(key, (None, 0.0))[1], 6) for side in (a, b))
        if abs(b_s - a_s) >= LEAST_SHIFT_S:
            name = " ".join(filter(None, [key[0], subject]))
            rows.append({"what": "path", "subject": name, "a_s": a_s, "b_s": b_s})
    return sorted(rows, key=lambda row: -abs(row["b_s"] - row["a_s"]))


def _phases(a: _Side, b: _Side) -> Iterator[Row]:
    """Along A's chain, over the milestones that both reach in the same order."""
    start, a_s, b_s = "start", 0.0, 0.0
    for end in a.chain or a.times:
        if end in b.times and a.times[end] >= a_s and b.times[end] >= b_s:
            durations = {"a_s": round(a.times[end] - a_s, 6), "b_s": round(b.times[end] - b_s, 6)}
            yield {"what": "phase", "subject": f"{start} -> {end}"} | durations
            start, a_s, b_s = end, a.times[end], b.times[end]
    if start != "start":
        yield {"what": "total", "subject": f"start -> {start}", "a_s": a_s, "b_s": b_s}


def _milestones(a: _Side, b: _Side) -> Iterator[Row]:
    """Those that only one side has, and those that moved by more than the phases explain."""
    ends = {row["subject"].partition(" -> ")[2] for row in _phases(a, b)}
    shifts = [0.0, *(b.times[end] - a.times[end] for end in ends)]
    for name in a.times | b.times:
        a_s, b_s = a.times.get(name), b.times.get(name)
        row: Row = {"what": "milestone", "subject": name, "a_s": a_s, "b_s": b_s}
        if a_s is None or b_s is None:
            yield row | ({"what": "add-on"} if name.startswith(("group:", "service:")) else {})
        elif all(abs(b_s - a_s - shift) >= LEAST_SHIFT_S for shift in shifts):
            yield row


def _differences(what: str, a: Mapping[str, str], b: Mapping[str, str]) -> Iterator[Row]:
    for key in sorted({*a, *b}):
        if a.get(key) != b.get(key):
            yield {"what": what, "subject": key, "a": a.get(key), "b": b.get(key)}
