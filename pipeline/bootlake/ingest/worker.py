"""The one function that workers run: files in, staged parts out."""

from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing
from itertools import chain
from threading import Event
from typing import NamedTuple

import polars as pl

from bootlake.errors import InputError
from bootlake.ingest import verdicts
from bootlake.ingest.copies import Copy
from bootlake.ingest.outputs import Output
from bootlake.ingest.spilling import Spill
from bootlake.ingest.tasks import Staged, Task, Twin
from bootlake.ingest.verdicts import Verdict
from bootlake.klog import Log, Piece
from bootlake.parse.events import EventMaker, Placement
from bootlake.parse.records import records
from bootlake.parse.segments import Segment, segments, with_context
from bootlake.read import remote, sidecars
from bootlake.read.entries import Entry, is_url
from bootlake.read.streams import Member, Stream, open_streams
from bootlake.schema import Row

_LEFT_OUT = Placement(None)
_PARSER_FAULTS = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    ValueError,
    OverflowError,
)


class _Read(NamedTuple):
    stream: Stream
    pieces: list[Piece]
    unit: Row  # its row of `_streams`, which grows as the unit's streams are judged


def run_task(task: Task, stop: Event | None = None) -> Staged:
    try:
        return _Worker(task, stop or Event()).run()
    except _PARSER_FAULTS as error:
        # One strange file must not cost the others: halve the task until it is alone.
        half = len(task.units) // 2
        if half:
            first = run_task(task._replace(units=task.units[:half]), stop)
            return first.joined(run_task(task._replace(units=task.units[half:]), stop))
        reason = f"bootlake could not parse it, which is a bug: {type(error).__name__}: {error}"
        rows = [verdicts.source_row(Member(e), "failed", reason) for e in task.units[0].files]
        return Staged(sources=rows)


class _Worker:
    def __init__(self, task: Task, stop: Event) -> None:
        self._task, self._options, self._stop = task, task.options, stop
        self._staged = Staged()
        self._batch: list[_Read] = []
        self._batch_bytes = 0
        self._builds: dict[tuple[str, ...], sidecars.Build] = {}
        self._output = Output(task.stage)
        self._written: dict[str, Copy] = {}  # the runs in `_output`

    def run(self) -> Staged:
        families: Iterable[list[Entry]] = (unit.files for unit in self._task.units)
        if any(is_url(unit.files[0].path) for unit in self._task.units):
            families = remote.fetched_ahead(families)
        for unit, family in zip(self._task.units, families, strict=True):
            row = {
                "path": family[-1].path,
                "signature": unit.signature,
                "time_options": self._options.about_time,
                "run_ids": [],
                "family_digests": [],
                "skipped_count": 0,
                "failed": False,
            }
            self._staged.streams.append(row)
            with closing(
                open_streams(family, unit.sidecars, self._options.max_file_bytes)
            ) as streams:
                for stream in streams:
                    self._take(stream, row)
        self._parse_batch()
        self._close_output()
        return self._staged

    def _take(self, stream: Stream, unit: Row) -> None:
        self._check_stop()
        try:
            if stream.skipped or stream.failed:
                self._record(verdicts.unread(stream), unit)
            elif twin := self._twin(stream):
                self._staged.twins.append(twin)
                self._record(Verdict([twin.source]), unit)
            else:
                self._read(stream, unit)
        except InputError as error:
            stream.failed = str(error)
            self._record(verdicts.unread(stream), unit)

    def _twin(self, stream: Stream) -> Twin | None:
        (member, *others), entry = stream.members, stream.entry
        if not self._task.known or others or not member.content:
            return None
        if not member.content.digest and all(
            k.source["bytes"] != entry.size for k in self._task.known.values()
        ):
            return None
        if not (known := self._task.known.get(member.content.hashed())):
            return None
        build = self._build(stream)
        says_more = (
            entry.modified_at < known.source["modified_at"]
            or build.date
            or (
                entry.path != known.source["path"]
                and verdicts.hints(stream, build, self._options).dates
            )
        )
        if says_more and not known.year_is_firm:
            return None
        own = verdicts.source_row(member, "ok", None)
        source = known.source | {name: own[name] for name in ("source_id", "path", "modified_at")}
        return Twin(source, entry.name, build.labels | self._options.labels_of(entry.path))

    def _read(self, stream: Stream, unit: Row) -> None:
        limit = self._options.batch_bytes
        pieces, size, rest = [], 0, stream.pieces(limit)
        for piece in rest:
            pieces.append(piece)
            if (size := size + len(piece.text)) > limit:
                self._parse_batch()
                self._output.catch_up()
                self._parse_large(stream, chain(_drained(pieces), rest), unit)
                return
        self._build(stream)  # now, while the archive that may hold its sidecars is open
        self._batch.append(_Read(stream, pieces, unit))
        self._batch_bytes += size
        if self._batch_bytes >= limit:
            self._parse_batch()
            self._output.catch_up()

    def _parse_batch(self) -> None:
        batch, self._batch, self._batch_bytes = self._batch, [], 0
        logs: dict[Log, list[Segment]] = {p.log: [] for read in batch for p in read.pieces}
        numbers, in_order = {log: at for at, log in enumerate(logs)}, list(logs.values())
        own_logs = [{p.log: logs[p.log] for p in read.pieces} for read in batch]
        pieces = [piece for read in batch for piece in _drained(read.pieces)]
        pieces.sort(key=lambda piece: numbers[piece.log])
        frame = records(pieces, [numbers[p.log] for p in pieces]) if pieces else pl.DataFrame()
        del pieces
        found: list[Segment] = []
        if frame.height:
            frame, found = segments(with_context(frame))
        for segment in found:
            in_order[segment.log].append(segment)
        judged = [
            verdicts.judged(read.stream, own, self._build(read.stream), self._options)
            for read, own in zip(batch, own_logs, strict=True)
        ]
        winners, placements = _winners(judged)
        if winners:
            places = [placements.get(segment.index, _LEFT_OUT) for segment in found]
            self._open(winners).write(EventMaker().placed(frame, places))
        for read, verdict in zip(batch, judged, strict=True):
            self._record(verdict, read.unit)

    def _parse_large(self, stream: Stream, pieces: Iterator[Piece], unit: Row) -> None:
        spill = Spill(self._task.stage)
        try:
            for piece in pieces:
                self._check_stop()
                spill.add(piece)
            spill.finish()
            verdict = verdicts.judged(stream, spill.logs, self._build(stream), self._options)
            winners, placements = _winners([verdict])
            maker, output = EventMaker(), self._open(winners)
            for frame, indexes in spill.frames() if winners else ():
                self._check_stop()
                output.write(maker.placed(frame, [placements.get(at, _LEFT_OUT) for at in indexes]))
                output.catch_up()
            self._record(verdict, unit)
        finally:
            spill.discard()

    def _open(self, copies: list[Copy]) -> Output:
        """The output for the events of these copies: a new one, if it has one of their runs."""
        if any(copy.run_id in self._written for copy in copies):
            self._close_output()
        self._written |= {copy.run_id: copy for copy in copies}
        return self._output

    def _close_output(self) -> None:
        parts, facts = self._output.close()
        for run_id, copy in self._written.items():
            copy.facts, copy.group = facts[run_id], len(self._staged.groups)
        self._staged.groups.append(parts)
        self._output, self._written = Output(self._task.stage), {}

    def _record(self, verdict: Verdict, unit: Row) -> None:
        self._staged.sources += verdict.sources
        self._staged.copies += [copy for copy, _ in verdict.copies]
        unit["skipped_count"] += verdict.skipped_count
        for source in verdict.sources:
            unit["failed"] |= source["status"] == "failed"
            unit["run_ids"] += source["run_ids"]
            if len(verdict.sources) > 1 and source["status"] == "ok":
                unit["family_digests"].append(source["digest"])

    def _build(self, stream: Stream) -> sidecars.Build:
        key = tuple(entry.path for entry in stream.sidecars.values())
        if key not in self._builds:
            self._builds[key] = sidecars.read(stream.sidecars)
        return self._builds[key]

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise CancelledError


def _winners(judged: list[Verdict]) -> tuple[list[Copy], dict[int, Placement]]:
    """The best copy of each run, and where its segments go. The committer judges the rest."""
    best: dict[str, tuple[Copy, dict[int, Placement]]] = {}
    for copy, placements in (pair for verdict in judged for pair in verdict.copies):
        if copy.run_id not in best or copy.rank < best[copy.run_id][0].rank:
            best[copy.run_id] = copy, placements
    everywhere = {at: place for _, placements in best.values() for at, place in placements.items()}
    return [copy for copy, _ in best.values()], everywhere


def _drained(pieces: list[Piece]) -> Iterator[Piece]:
    while pieces:
        yield pieces.pop(0)
