"""Excerpts to events: the order of the stages."""

from collections.abc import Collection, Sequence
from datetime import tzinfo

import polars as pl

from bootlake.components.apiserver import preamble, recognition, run_ids
from bootlake.components.apiserver.meanings import meanings
from bootlake.components.apiserver.notes import notes
from bootlake.components.apiserver.rules import APISERVER_KINDS, PREAMBLE_KINDS
from bootlake.components.apiserver.runs import with_copy
from bootlake.components.component import Found, Refusal
from bootlake.components.klog import date_evidence, segments
from bootlake.components.klog.dates import dated
from bootlake.components.klog.log_facts import file_ids, log_facts
from bootlake.components.klog.records import records
from bootlake.schema import EVENTS
from bootlake.wrappers.families import Family
from bootlake.wrappers.logs import Excerpt

kind, role, is_timed = pl.col("kind"), pl.col("role"), pl.col("clock").is_not_null()
_COUNTS = ("row_count", "timed_count", "hidden_count")
# What the search for runs must know of a segment, besides what any klog's segments have.
_SIGNS = {
    "is_running": ~kind.is_in([*PREAMBLE_KINDS, "other"]),
    "has_own_message": is_timed & kind.is_in(APISERVER_KINDS),
}


class ApiServerParser:
    def __init__(self, year: int | None, zone: tzinfo | None) -> None:
        self._year, self._zone = year, zone
        self._lookahead = segments.Lookahead(preamble.MAX_PREAMBLE_RECORDS, _with_context)
        self._segment_count = 0
        self._segments: list[pl.DataFrame] = []
        self._openings: list[pl.DataFrame] = []
        self._places = pl.DataFrame()  # for each segment in a run, where its records go

    def records(self, excerpts: Sequence[Excerpt], unfinished: Collection[int]) -> pl.DataFrame:
        frame = self._lookahead.ready(records(excerpts, meanings), unfinished)
        opens_run = (role == "version") | segments.changes(role == "preamble")
        frame = segments.numbered(frame, self._segment_count, also_at=opens_run)
        summary = segments.summarised(frame, first=["role"], any_of=_SIGNS)
        self._segments.append(summary.join(date_evidence.by_segment(frame), "segment", "left"))
        self._openings.append(run_ids.openings(frame))
        self._segment_count += summary.height
        return frame

    def runs(self, families: Sequence[Family]) -> Found:
        found, openings = pl.concat(self._segments), pl.concat(self._openings)
        self._segments, self._openings = [], []
        totals = found.group_by("log").agg(pl.sum(*_COUNTS), pl.any("has_own_message"))
        is_elsewhere = ~pl.col("log").is_in(totals["log"].implode())
        logs = log_facts(families).with_columns(has_other_logs=is_elsewhere.any().over("family"))
        logs = recognition.recognised(logs.join(totals, "log"))
        ours = logs.filter("is_ours")
        found = (
            found.join(ours.select("log", "family", "one_process", "flattened"), "log")
            .join(file_ids(families), ["family", "file"])
            .sort("log", "segment")
            .pipe(with_copy)
            .pipe(dated, ours, self._year, self._zone)
        )
        found = found.join(run_ids.run_ids(found, openings), "copy", maintain_order="left")
        self._places = found.select(
            "segment", "copy", "run_id", "source_id", "clock_to_utc", first_seq=segments.FIRST_SEQ
        )
        return Found(
            segments.copies(found),
            segments.shares(found),
            notes(logs, found),
            _refusals(families, logs),
        )

    def events(self, records: pl.DataFrame) -> pl.DataFrame:
        places = records.select("segment").join(
            self._places, "segment", "left", maintain_order="left"
        )
        events = records.hstack(places.drop("segment")).select(
            "copy",
            *(name for name in EVENTS.schema if name not in ("seq", "ts", "is_first")),
            *segments.SEQ_AND_TS,
        )
        return events.filter(events["copy"].is_not_null())


def _with_context(records: pl.DataFrame) -> pl.DataFrame:
    return records.with_columns(role=preamble.roles(records), zone=date_evidence.zone(records))


def _refusals(families: Sequence[Family], logs: pl.DataFrame) -> dict[str, Refusal]:
    totals = logs.group_by("family").agg(
        pl.any("is_ours"), pl.sum("row_count", "timed_count"), pl.first("hidden_count")
    )
    read = set(totals.filter("is_ours")["family"])
    counts = totals.filter(~pl.col("is_ours")).select("family", *_COUNTS)
    by_family = counts.rows_by_key("family", named=True, unique=True)
    empty = dict.fromkeys(_COUNTS, 0)
    return {
        source.source_id: recognition.refusal(source, **by_family.get(source.source_id, empty))
        for source in (family.newest for family in families)
        if source.source_id not in read
    }
