"""Excerpts to events, for a program other than the API server whose processes announce themselves.

A process opens at its start line, and takes the notices just before: those of the kind `starting`.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence

import polars as pl

from bootlake.components.component import Found
from bootlake.components.klog import segments
from bootlake.components.klog.log_facts import file_ids, log_facts
from bootlake.components.neighbour import Neighbour
from bootlake.schema import COMPONENT_EVENTS, LOG_LETTER, TEXT
from bootlake.wrappers.families import Family
from bootlake.wrappers.logs import Excerpt

_RECORDS_IN_ID = 4
_PREAMBLE_US = 60_000_000  # how long before its start line a process can begin to log

kind, role, pid = map(pl.col, ("kind", "role", "pid"))


class ProcessParser(ABC):
    signs: Mapping[str, pl.Expr] = {}  # of each segment: whether any of its records has this
    lack: str  # why a family gave no log

    def __init__(self, component: Neighbour) -> None:
        self._component, self._segment_count = component, 0
        self._segments: list[pl.DataFrame] = []
        self._openings: list[pl.DataFrame] = []
        self._places = pl.DataFrame()

    @abstractmethod
    def read(self, excerpts: Sequence[Excerpt]) -> pl.DataFrame:
        """As `klog.records.records`, with `duration_ms`."""

    @abstractmethod
    def date_evidence(self, records: pl.DataFrame) -> pl.DataFrame:
        """What `placed` must know of each segment."""

    @abstractmethod
    def placed(self, found: pl.DataFrame, logs: pl.DataFrame) -> pl.DataFrame:
        """To segments, add their `component`, and the columns that `klog.dates.dated` adds."""

    def records(self, excerpts: Sequence[Excerpt], unfinished: Collection[int]) -> pl.DataFrame:
        own_role = pl.when(kind.is_in(["version", "starting"])).then(kind).otherwise(pl.lit("body"))
        frame = self.read(excerpts).with_columns(role=own_role)
        opens = (role == "version") | segments.changes(role == "starting")
        frame = segments.numbered(frame, self._segment_count, also_at=opens)
        summary = segments.summarised(frame, first=["role"], any_of=self.signs)
        self._segments.append(summary.join(self.date_evidence(frame), "segment", "left"))
        timed = frame.select("segment", "clock", "pid", "duration_ms").drop_nulls("clock")
        self._openings.append(timed.filter(pl.int_range(pl.len()).over("segment") < _RECORDS_IN_ID))
        self._segment_count += summary.height
        return frame

    def runs(self, families: Sequence[Family]) -> Found:
        found, openings = map(segments.drained, (self._segments, self._openings))
        logs = log_facts(families)
        found = (
            found.join(logs.select("log", "family", "flattened"), "log")
            .join(file_ids(families), ["family", "file"])
            .sort("log", "segment")
            .pipe(_with_copy)
            .pipe(self.placed, logs)
        )
        found = found.join(_log_ids(found, openings), "copy", maintain_order="left")
        self._places = found.select(
            "segment",
            "copy",
            "source_id",
            "clock_to_utc",
            log_id="run_id",
            first_seq=segments.FIRST_SEQ,
        )
        components = found.select("copy", "component").unique()
        return Found(
            segments.copies(found).join(components, "copy", maintain_order="left"),
            segments.shares(found),
            pl.DataFrame(schema={"family": TEXT, "note": TEXT}),
            self._component.refusals(families, set(found["family"]), self.lack),
        )

    def events(self, records: pl.DataFrame) -> pl.DataFrame:
        return records.join(self._places, "segment", maintain_order="left").select(
            "copy",
            *(name for name in COMPONENT_EVENTS.schema if name not in ("seq", "ts")),
            *segments.SEQ_AND_TS,
        )


def _with_copy(found: pl.DataFrame) -> pl.DataFrame:
    """Add `copy`: the number of the segment with which each segment's process opens."""
    segment, opens = pl.col("segment"), pl.col("opens")
    is_start = role == "version"
    last_body = pl.when((role != "starting") & (pl.col("timed_count") > 0)).then(segment)
    # What is neither a notice nor bare has come from the process before.
    before_start = pl.when(is_start).then(last_body.forward_fill().shift()).backward_fill()
    leads_to_start = (role == "starting") & (segment > before_start.fill_null(-1))
    leads_to_start &= pl.when(is_start).then(segment).backward_fill().is_not_null()
    found = found.with_columns(
        is_opening=(is_start | leads_to_start).over("log"),
        known_pid=pl.when(pid > 0).then(pid),
        start_clock=pl.when(is_start).then("first_clock").backward_fill().over("log"),
        log_clock=pl.col("first_clock").first(ignore_nulls=True).over("log"),
        start_count=is_start.cum_sum().shift(fill_value=0).over("log"),
    )
    last_role = pl.when(pl.col("timed_count") > 0).then(role).forward_fill().shift().over("log")
    # With no earlier process to claim them, unknown records are a preamble too.
    is_first = (pl.col("start_count") == 0) & (
        (pl.col("start_clock") - pl.col("log_clock")).abs() <= _PREAMBLE_US
    )
    starts = pl.col("is_opening") & (last_role != "starting") & ~is_first
    is_new_pid = pl.col("known_pid") != segments.last_before("known_pid", "log")
    found = found.with_columns(opens=pl.col("log").is_first_distinct() | starts | is_new_pid)
    return found.with_columns(copy=pl.when(opens).then(segment).forward_fill()).filter(
        (pl.col("timed_count") > 0).any().over("copy")
    )


def _log_ids(found: pl.DataFrame, openings: pl.DataFrame) -> pl.DataFrame:
    """`copy` and `run_id`: a hash of the first records from the start line on.

    Stores hold these ids for years, so the recipe must never change. etcd 3.4 prints whole
    milliseconds, so the durations that it reports count too.
    """
    start = pl.when(role == "version").then("segment").min().over("copy").fill_null(-1)
    printed = pl.concat_str("clock", "pid", "duration_ms", separator=" ", ignore_nulls=True)
    texts = (
        found.filter(pl.col("segment") >= start)
        .select("copy", "segment")
        .join(openings, "segment", maintain_order="left_right")
        .group_by("copy")
        .agg(text=printed.head(_RECORDS_IN_ID).str.join("\n"))
    )
    return segments.with_ids(texts, LOG_LETTER)
