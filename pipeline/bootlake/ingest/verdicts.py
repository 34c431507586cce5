"""Decide, for a stream that has been parsed, which logs count and what `sources` says of it."""

from dataclasses import dataclass, field

from bootlake.ingest.copies import Copy, run_name
from bootlake.ingest.options import Options
from bootlake.klog import Hints, Log
from bootlake.parse.events import Placement
from bootlake.parse.runs import Run, runs
from bootlake.parse.segments import Segment
from bootlake.read import names
from bootlake.read.sidecars import Build
from bootlake.read.streams import NOT_AN_APISERVER, Member, Stream
from bootlake.schema import Row, make_id

_UNKNOWN_WRAPPER = "klog records stand behind text that is no known wrapper, on {} line(s)"


@dataclass(slots=True)
class Verdict:
    """The outcome of one stream."""

    sources: list[Row]
    copies: list[tuple[Copy, dict[int, Placement]]] = field(default_factory=list)
    skipped_count: int = 0


def hints(stream: Stream, build: Build, options: Options) -> Hints:
    dates = {"path": names.date_in(stream.entry.path), "sidecar": build.date}
    known = {source: date for source, date in dates.items() if date}
    return Hints(stream.entry.modified_at, options.year, options.zone, known)


def source_row(member: Member, status: str, reason: str | None) -> Row:
    entry, digest = member.entry, member.content and member.content.digest
    return {
        "source_id": make_id("s", f"{entry.path}\0{digest}" if digest else entry.fingerprint),
        "path": entry.path,
        "bytes": entry.size,
        "modified_at": entry.modified_at,
        "digest": digest,
        "wrapper": member.wrapper,
        "status": status,
        "reason": reason,
        "run_ids": [],
    }


def unread(stream: Stream, *, listed: bool = False) -> Verdict:
    """The verdict on a stream that was skipped or has failed."""
    entry = stream.entry
    theirs = not entry.named and names.path_is_apiserver(entry.path) is False
    if stream.failed and not theirs:
        return Verdict([source_row(member, "failed", stream.failed) for member in stream.members])
    listed = listed or stream.trusted or "apiserver" in entry.name.lower()
    rows = [
        source_row(m, "skipped", stream.skipped or stream.failed) for m in stream.members if listed
    ]
    return Verdict(rows, skipped_count=len(stream.members))


def judged(
    stream: Stream, logs: dict[Log, list[Segment]], build: Build, options: Options
) -> Verdict:
    wanted = _wanted(stream, logs)
    segments = [segment for log in wanted for segment in logs[log]]
    hidden = sum(segment.hidden_headers for log in wanted or logs for segment in logs[log])
    if hidden > sum(segment.timed_count for segment in segments) or not wanted:
        return _without_runs(stream, logs, hidden)

    outside = hints(stream, build, options)
    found = [(log, run) for log in wanted for run in runs(logs[log], log, outside)]
    notes = [*build.notes, *{note for _, run in found for note in run.dates.notes}]
    if hidden:
        notes.append(f"{_UNKNOWN_WRAPPER.format(hidden)}; they are kept as bare events")
    if left_out := sum(s.rows for log in logs if log not in wanted for s in logs[log]):
        notes.append(f"{left_out} records of other programs are left out")
    if any(run.ends_cut for _, run in found):
        notes.append("a run's last record is cut off")
    if step_s := max(run.steps_back_s for _, run in found):
        notes.append(
            f"a run's clock steps back by {step_s:.0f} s: its records may be repeated, or of two "
            "servers, or its durations wrong"
        )
    rows = []
    for member in stream.members:
        own = member.notes + (notes if member is stream.members[-1] else [])
        row = source_row(member, "ok", "; ".join(own) or None)
        rows.append(row | {"record_count": 0, "bare_count": 0, "bad_byte_count": member.bad_bytes})
    labels = build.labels | options.labels_of(stream.entry.path)
    copies = [_copy(stream, log, run, nth, rows, labels) for nth, (log, run) in enumerate(found)]
    return Verdict(rows, copies)


def _wanted(stream: Stream, logs: dict[Log, list[Segment]]) -> list[Log]:
    """The logs that a name or a message shows to be an API server's, or the user's word does."""
    timed = [log for log, own in logs.items() if any(segment.timed_count for segment in own)]
    unnamed_count = stream.trusted and not any(log.is_apiserver for log in timed)
    wanted = [
        log
        for log in timed
        if log.is_apiserver
        or (unnamed_count and log.is_apiserver is None)
        or any(segment.apiserver for segment in logs[log])
    ]
    return wanted or (timed if stream.entry.named else [])


def _without_runs(stream: Stream, logs: dict[Log, list[Segment]], hidden: int) -> Verdict:
    entry, last = stream.entry, stream.members[-1]
    start = last.first_line.decode(errors="replace")
    if hidden:
        reason = f"{_UNKNOWN_WRAPPER.format(hidden)}; export the log as plain text"
    elif any(segment.timed_count for own in logs.values() for segment in own):
        stream.skipped = NOT_AN_APISERVER
        return unread(stream)
    elif last.content and last.content.cut_off:
        reason = "the compressed file is cut off before its first record"
    elif last.wrapper:
        reason = (
            f"it has no klog record of an API server ({'; '.join([last.wrapper, *last.notes])})"
        )
    elif not any(logs.values()) or "previous terminated container" in start:
        stream.skipped = (
            "it is empty" if not any(logs.values()) else "the container never restarted"
        )
        return unread(stream)
    elif last.bad_bytes > 8 or not start.expandtabs().isprintable():
        reason = "it is a binary file, with no klog record"
    else:
        reason = f"it has no klog record; it starts: {start[:100]}"
    if entry.named or (stream.trusted and names.is_log_file(entry.path)):
        stream.failed = reason
    else:
        stream.skipped = reason
    return unread(stream, listed=bool(hidden))


def _copy(
    stream: Stream, log: Log, run: Run, nth: int, rows: list[Row], labels: dict[str, str]
) -> tuple[Copy, dict[int, Placement]]:
    placements, seq, shifts = {}, 1, run.dates.shifts()
    for segment in run.segments:
        row = rows[segment.member]
        placements[segment.index] = Placement(
            run.run_id, row["source_id"], seq, shifts.get(segment.index)
        )
        seq += segment.rows
        row["record_count"] += segment.timed_count
        row["bare_count"] += segment.rows - segment.timed_count
        if run.run_id not in row["run_ids"]:
            row["run_ids"].append(run.run_id)
    path, dates = stream.entry.path, run.dates
    copy = Copy(
        run_id=run.run_id,
        run_name=run_name(stream.entry.name, nth),
        path=path,
        source_ids=list(
            dict.fromkeys(rows[segment.member]["source_id"] for segment in run.segments)
        ),
        digest=rows[0]["digest"] if len(rows) == 1 else None,
        timed_count=sum(segment.timed_count for segment in run.segments),
        flattened=log.flattened,
        tail_bytes=run.tail_bytes,
        first_clock=dates.timed[0].clocks[0],
        year=dates.year,
        year_from=dates.year_from,
        utc_offset_s=dates.utc_offset_s,
        zone_from=dates.zone_from,
        labels=dict(sorted(labels.items())),
        label_origins=dict.fromkeys(sorted(labels), path),
    )
    return copy, placements
