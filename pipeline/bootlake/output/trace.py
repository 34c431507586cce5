"""A build or a cluster as Chrome's trace events, which Perfetto's viewer opens."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count, groupby
from typing import Any

from bootlake.errors import BootlakeError
from bootlake.query import run_names
from bootlake.query.session import Session
from bootlake.query.timeline import show_only
from bootlake.schema import Row

_RUNS_OF_CLUSTERS = """
SELECT run_id FROM stored_runs
WHERE cluster_id IN (SELECT cluster_id FROM stored_runs WHERE list_contains($1::VARCHAR[], run_id))
"""
_TRACKS = (
    *("phases", "phases beside the chain", "critical path", "waits in vain", "steps", "pods"),
    *("pulls", "API servers", "slow requests", "warnings"),
)
_ARGUMENTS = ("usual_s", "cause", "outcome", "error", "node", "pod", "step", "path", "line_number")


def trace(session: Session, name: str) -> dict[str, Any]:
    """A cluster is a process and a track a thread. Times count from the first event."""
    named = run_names.find(session, name)
    show_only(session, session.frame(_RUNS_OF_CLUSTERS, named.run_ids)["run_id"].to_list())
    rows = session.frame("FROM _trace($1::VARCHAR)", named.build_id).to_dicts()
    if not rows:
        raise BootlakeError(f"the build '{name}' left no API server log, and no step with a time")
    rows.sort(key=lambda row: (row["place"], _TRACKS.index(row["track"])))
    zero = min(row["from_ts"] for row in rows)
    events, thread_ids = [], count(1000)
    for (pid, title), of_cluster in groupby(rows, lambda row: (row["place"], row["title"])):
        events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": title}})
        for track, own in groupby(of_cluster, lambda row: row["track"]):
            for lane in _lanes(list(own), can_nest=track == "steps"):
                thread = {"pid": pid, "tid": next(thread_ids)}
                events += _metadata(thread, track)
                events += (thread | _event(row, zero) for row in lane)
    beginning = {"started_at": f"{zero.isoformat()}Z"}
    return {"traceEvents": events, "displayTimeUnit": "ms", "otherData": beginning}


def _lanes(rows: list[Row], *, can_nest: bool) -> list[list[Row]]:
    """A viewer drops events that overlap on one thread, unless one lies within the other."""
    lanes: list[list[Row]] = []
    ends: list[list[datetime]] = []  # of what is open in each lane, the outermost first
    for row in rows:
        start, end = row["from_ts"], row["to_ts"] or row["from_ts"]
        for own in ends:
            while own and own[-1] <= start:
                own.pop()
        free = (n for n, own in enumerate(ends) if not own or (can_nest and end <= own[-1]))
        if (place := next(free, len(lanes))) == len(lanes):
            lanes.append([])
            ends.append([])
        lanes[place].append(row)
        ends[place].append(end)
    return lanes


def _metadata(thread: Row, track: str) -> Iterator[Row]:
    for name, args in (("name", {"name": track}), ("sort_index", {"sort_index": thread["tid"]})):
        yield thread | {"ph": "M", "name": f"thread_{name}", "args": args}


def _event(row: Row, zero: datetime) -> Row:
    microsecond = timedelta(microseconds=1)
    args = {name: row[name] for name in _ARGUMENTS if row[name] is not None}
    event = {
        "name": row["name"],
        "cat": row["track"],
        "ts": (row["from_ts"] - zero) // microsecond,
        "args": args | {"utc": row["from_ts"].isoformat(" ")},
    }
    if row["to_ts"] is None:
        return event | {"ph": "i", "s": "t"}
    return event | {"ph": "X", "dur": (row["to_ts"] - row["from_ts"]) // microsecond}
