"""Excerpts to events: the order of the stages."""

from collections.abc import Collection, Sequence
from datetime import tzinfo
from functools import partial

import polars as pl

from bootlake.components import clocks, segments
from bootlake.components.apiserver import notes, recognition, repeats, runs
from bootlake.components.apiserver.rules import MARKER_KINDS, PREAMBLE_KINDS, RULES, SHUTDOWN_KINDS
from bootlake.components.component import Found, Refusal
from bootlake.components.dates import dated
from bootlake.components.messages import meanings
from bootlake.components.records import records
from bootlake.schema import EVENTS
from bootlake.wrappers.families import Family
from bootlake.wrappers.logs import Excerpt

kind, is_timed = pl.col("kind"), pl.col("clock").is_not_null()
_COUNTS = ("row_count", "timed_count", "hidden_count")
# What the search for runs must know of a segment, besides what any klog's segments have.
_SIGNS = {
    "is_running": ~kind.is_in([*PREAMBLE_KINDS, "other", "command"]),
    "has_own_message": is_timed & kind.is_in(MARKER_KINDS),
    "has_served": kind.is_in(["serving", "priority_classes_ready", *SHUTDOWN_KINDS]),
    "is_hosted": kind == "host_started",
    "is_shut_down": kind.is_in(SHUTDOWN_KINDS),
    "needs_zone": pl.col("format") == "klog",
}


class ApiServerParser:
    def __init__(self, year: int | None, zone: tzinfo | None) -> None:
        self._year, self._zone = year, zone
        self._lookahead = segments.Lookahead(runs.MAX_PREAMBLE_RECORDS, _with_context)
        self._segment_count = 0
        self._segments: list[pl.DataFrame] = []
        self._openings: list[pl.DataFrame] = []
        self._mixing_signs: list[pl.DataFrame] = []
        self._repeats: list[pl.DataFrame] = []
        self._places = pl.DataFrame()  # for each segment in a run, where its records go

    def records(self, excerpts: Sequence[Excerpt], unfinished: Collection[int]) -> pl.DataFrame:
        frame = self._lookahead.ready(records(excerpts, partial(meanings, rules=RULES)), unfinished)
        frame = runs.with_last_words(frame)
        frame = segments.numbered(frame, self._segment_count, also_at=runs.may_open())
        summary = segments.summarised(frame, first=runs.FIRST, any_of=_SIGNS)
        self._segments.append(summary.join(clocks.date_evidence(frame), "segment", "left"))
        self._openings.append(runs.openings(frame))
        self._mixing_signs.append(notes.mixing_signs(frame))
        self._repeats.append(repeats.suspects(frame))
        self._segment_count += summary.height
        return frame.drop("is_fatal", "last_words")

    def runs(self, families: Sequence[Family]) -> Found:
        found, openings, mixing_signs, repeated = map(
            segments.drained, (self._segments, self._openings, self._mixing_signs, self._repeats)
        )
        totals = found.group_by("log").agg(pl.sum(*_COUNTS), *recognition.SIGNS)
        is_elsewhere = ~pl.col("log").is_in(totals["log"].implode())
        logs = segments.log_facts(families).with_columns(
            has_other_logs=is_elsewhere.any().over("family")
        )
        logs = recognition.recognised(logs.join(totals, "log"))
        found = (
            found.join(logs.filter("is_ours")["log", "family", "one_process", "flattened"], "log")
            .join(segments.file_ids(families), ["family", "file"])
            .sort("log", "segment")
            .pipe(runs.with_copy)
        )
        is_mixed = pl.col("family").is_in(notes.mixed_families(found, mixing_signs).implode())
        logs = logs.with_columns(is_mixed=is_mixed, is_ours=pl.col("is_ours") & ~is_mixed)
        found = self._dated(found.filter(~is_mixed), logs.filter("is_ours"))
        ids = pl.concat([runs.run_ids(found, openings), runs.ids_of_failed_starts(found)])
        found = found.join(ids, "copy", maintain_order="left").with_columns(is_start=runs.IS_START)
        self._places = found.select(
            "segment", "copy", "run_id", "source_id", "clock_to_utc", first_seq=segments.FIRST_SEQ
        )
        return Found(
            runs.with_times(segments.copies(found), found),
            segments.shares(found),
            notes.notes(logs, found, repeats.counts(found, repeated)),
            _refusals(families, logs),
        )

    def _dated(self, found: pl.DataFrame, logs: pl.DataFrame) -> pl.DataFrame:
        by_clock = partial(dated, logs=logs, year=self._year, zone=self._zone)
        # JSON records are in UTC, whatever the server's zone.
        needs_zone = (pl.col("needs_zone") | pl.col("has_no_record")).any().over("copy")
        zone_from = pl.col("zone_from")
        return runs.dated_runs(found, logs, by_clock).with_columns(
            pl.when(needs_zone).then(zone_from).otherwise(zone_from.replace("default", "unneeded"))
        )

    def events(self, records: pl.DataFrame) -> pl.DataFrame:
        places = records.select("segment").join(
            self._places, "segment", "left", maintain_order="left"
        )
        events = records.hstack(places.drop("segment")).select(
            "copy",
            *(name for name in EVENTS.schema if name not in ("seq", "ts", "is_first", "took_ms")),
            "duration_ms",
            *segments.SEQ_AND_TS,
        )
        return events.filter(events["copy"].is_not_null())


def _with_context(records: pl.DataFrame) -> pl.DataFrame:
    records = runs.without_other_commands(records, "log")
    return clocks.with_printed_times(records.with_columns(role=runs.roles(records)))


def _refusals(families: Sequence[Family], logs: pl.DataFrame) -> dict[str, Refusal]:
    totals = logs.group_by("family").agg(
        pl.any("is_ours"), pl.sum("row_count", "timed_count"), pl.first("hidden_count")
    )
    read = set(totals.filter("is_ours")["family"])
    counts = totals.filter(~pl.col("is_ours")).select("family", *_COUNTS)
    by_family = counts.rows_by_key("family", named=True, unique=True)
    empty = dict.fromkeys(_COUNTS, 0)
    mixed = Refusal(notes.MIXED, "failed", voids_runs=True)
    return {
        source.source_id: recognition.refusal(source, **by_family.get(source.source_id, empty))
        for source in (family.newest for family in families)
        if source.source_id not in read
    } | dict.fromkeys(logs.filter("is_mixed")["family"], mixed)
