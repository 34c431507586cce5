"""Excerpts to events, for a `LineLog`.

A process opens at its start line, and takes the notices just before: its preamble.
"""

from collections.abc import Collection, Sequence
from datetime import tzinfo
from functools import partial

import polars as pl

from bootlake.components import clocks, segments
from bootlake.components.component import Found, log_name
from bootlake.components.dates import dated
from bootlake.components.lines import JsonReader, lines, located
from bootlake.components.messages import meanings
from bootlake.components.neighbour import LineLog, NodeLog
from bootlake.components.records import records
from bootlake.schema import COMPONENT_EVENTS, INTEGER, LOG_LETTER, PAIRS, TEXT, TIME
from bootlake.wrappers.families import Family
from bootlake.wrappers.logs import Excerpt

_RECORDS_IN_ID = 4
_ZAP_SQL = """
SELECT fields['ts'] AS time, fields['level'] AS level, fields['caller'] AS caller,
    fields['msg'] AS message,
    map_from_entries(list_filter(
        map_entries(fields), LAMBDA field: field.key NOT IN ('ts', 'level', 'caller', 'msg')
    )) AS attrs
FROM (SELECT try(from_json(text, '"MAP(VARCHAR, VARCHAR)"')) AS fields FROM lines)
"""
_SEVERITY_OF_LETTER = {"W": "warning", "E": "error", **dict.fromkeys("CFP", "fatal")}

kind, role, pid, text, format = map(pl.col, ("kind", "role", "pid", "text", "format"))


class ProcessParser:
    def __init__(self, component: LineLog, year: int | None, zone: tzinfo | None) -> None:
        self._component, self._year, self._zone = component, year, zone
        self._zap_reader = JsonReader(_ZAP_SQL)
        self._segment_count = 0
        self._segments: list[pl.DataFrame] = []
        self._openings: list[pl.DataFrame] = []
        self._places = pl.DataFrame()

    def records(self, excerpts: Sequence[Excerpt], unfinished: Collection[int]) -> pl.DataFrame:
        own = self._component
        if own.line:
            frame = _dated_lines(excerpts, own, self._zap_reader)
            frame = own.reread(
                own.with_fields(frame.with_columns(message=own.kept(frame["message"])))
            )
            time = pl.coalesce("printed_at", "clock")
        else:
            frame = records(excerpts, partial(meanings, rules=own.rules), own.kept)
            frame, time = own.with_printed_times(own.with_pairs(frame)), pl.col("clock")
        if isinstance(own, NodeLog):  # a line with no header can be the rest of a spec
            is_known = (format != "bare") | (kind != "other")
            texts = pl.col("message", "template", "attrs")
            frame = frame.with_columns(pl.when(is_known).then(texts).name.keep())
        is_notice = kind.is_in([rule.kind for rule in own.rules if rule.in_preamble])
        own_role = pl.when(kind == "version").then(kind).when(is_notice).then(pl.lit("starting"))
        frame = frame.with_columns(role=own_role.otherwise(pl.lit("body")))
        opens = (role == "version") | segments.changes(role == "starting")
        frame = segments.numbered(frame, self._segment_count, also_at=opens)

        line = pl.concat_str("caller", "message", separator="] ", ignore_nulls=True)
        signs = {name: line.str.contains(pattern) for name, pattern in own.programs.items()}
        summary = segments.summarised(frame, first=["role"], any_of=signs)
        self._segments.append(summary.join(clocks.date_evidence(frame), "segment", "left"))
        self._segment_count += summary.height

        # Some programs print no more than milliseconds or seconds, so what they say counts too.
        said = "pid", "duration_ms", pl.when(format == "text").then("message")
        first = frame.drop_nulls("clock").filter(
            pl.int_range(pl.len()).over("segment") < _RECORDS_IN_ID
        )
        in_id = pl.concat_str(time, *said, separator=" ", ignore_nulls=True)
        self._openings.append(first.select("segment", in_id=in_id))
        return frame

    def runs(self, families: Sequence[Family]) -> Found:
        found, openings = map(segments.drained, (self._segments, self._openings))
        logs = segments.log_facts(families)
        found = (
            found.join(logs.select("log", "family", "flattened"), "log")
            .join(segments.file_ids(families), ["family", "file"])
            .sort("log", "segment")
            .pipe(_with_copy)
            .with_columns(component=self._program(logs), is_start=role != "body")
            .pipe(dated, logs, self._year, self._zone)
        )
        found = found.join(_log_ids(found, openings), "copy", maintain_order="left")
        self._places = found.select(
            *("segment", "copy", "source_id", "clock_to_utc"),
            log_id="run_id",
            first_seq=segments.FIRST_SEQ,
        )
        components = found.select("copy", "component", "log").unique()
        hosts = logs.select("log", pl.when(isinstance(self._component, NodeLog)).then("host"))
        components = components.join(hosts, "log").drop("log")
        lack = f"it has no record of {self._component.name}'s"
        return Found(
            segments.copies(found).join(components, "copy", maintain_order="left"),
            segments.shares(found),
            pl.DataFrame(schema={"family": TEXT, "note": TEXT}),
            self._component.refusals(
                families,
                set(found["family"]),
                lack if self._component.line else "it has no klog record",
            ),
        )

    def events(self, records: pl.DataFrame) -> pl.DataFrame:
        return records.join(self._places, "segment", maintain_order="left").select(
            "copy",
            *(name for name in COMPONENT_EVENTS.schema if name not in ("seq", "ts")),
            *segments.SEQ_AND_TS,
        )

    def _program(self, logs: pl.DataFrame) -> pl.Expr:
        """What a process says goes before what the others of its log say, and that before names."""
        by_name = {
            log: self._component.program_named(program or log_name(path))
            for log, program, path in logs["log", "program", "path"].iter_rows()
        }
        said = (
            pl.when(pl.col(name).any().over(within)).then(pl.lit(name))
            for within in ("copy", "log")
            for name in self._component.programs
        )
        return pl.coalesce(*said, pl.col("log").replace_strict(by_name, return_dtype=TEXT))


def _dated_lines(excerpts: Sequence[Excerpt], own: LineLog, zap_reader: JsonReader) -> pl.DataFrame:
    """One row a line, with the columns that `records` and `with_printed_times` give klog."""
    assert own.line
    excerpts = sorted(excerpts, key=lambda excerpt: excerpt.log.number)
    frame = lines(excerpts).select("excerpt", "line", text.str.strip_chars_end())
    frame = located(frame, excerpts).filter(text != "")
    objects = frame.select(pl.when(text.str.starts_with("{")).then(text))
    zap = zap_reader.read(objects.to_arrow()["text"])
    groups = frame["text"].str.extract_groups(own.line).struct.unnest()

    def field(name: str) -> pl.Expr:
        return pl.coalesce(zap[name], *(each for each in groups if each.name.startswith(name)))

    time = pl.when(field("message").is_not_null()).then(field("time"))
    printed = time.str.replace_many({"/": "-", "T": " ", "Z": "+0000", ",": "."})
    frame = frame.with_columns(time=printed).with_columns(
        epoch=clocks.parsed_us(pl.col("time"), "%Y-%m-%d %H:%M:%S%.f%z"),
        local=clocks.parsed_us(pl.col("time"), "%Y-%m-%d %H:%M:%S%.f"),
    )
    # Under systemd, a program can print no time or level, and leave them to the journal.
    has_header, collected = pl.coalesce("epoch", "local").is_not_null(), pl.col("wrapper_epoch")
    stamp = pl.when(~has_header.any().over("log")).then(collected)
    frame = frame.with_columns(
        has_header=has_header,
        moment=pl.coalesce("epoch", "local", stamp).cast(TIME),
        epoch=pl.coalesce(
            "epoch", pl.when(stamp.cast(TIME).dt.year() > clocks.LEAP_YEAR).then(stamp)
        ),
    )
    moment, has_header = pl.col("moment"), pl.col("has_header")
    is_zap = has_header & pl.lit(zap["message"]).is_not_null()
    letter = field("level").replace("dpanic", "error").str.head(1).str.to_uppercase()
    return frame.select(
        *("log", "file", "line_number", "wrapper_epoch", "epoch"),
        printed_at=pl.coalesce("epoch", "local"),
        zone=pl.col("epoch") * 0,
        clock=clocks.clock_of(moment),
        month=moment.dt.month(),
        pid=pl.lit(None, INTEGER),
        format=pl.when(is_zap)
        .then(pl.lit("zap"))
        .when(has_header)
        .then(pl.lit(own.line_format))
        .when(moment.is_not_null())
        .then(pl.lit("text"))
        .otherwise(pl.lit("bare")),
        severity=pl.when(text.str.contains("^(?:panic|fatal error): "))
        .then(pl.lit("fatal"))
        .otherwise(letter.replace_strict(_SEVERITY_OF_LETTER, default="info")),
        caller=field("caller"),
        message=pl.when(has_header).then(field("message")).otherwise(text),
        attrs=pl.when(is_zap, pl.lit(zap["attrs"]).map.len() > 0).then(zap["attrs"]).cast(PAIRS),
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
        (pl.col("start_clock") - pl.col("log_clock")).abs() <= clocks.PREAMBLE_US
    )
    starts = pl.col("is_opening") & (last_role != "starting") & ~is_first
    is_new_pid = pl.col("known_pid") != segments.last_before("known_pid", "log")
    found = found.with_columns(opens=pl.col("log").is_first_distinct() | starts | is_new_pid)
    return found.with_columns(copy=pl.when(opens).then(segment).forward_fill()).filter(
        (pl.col("timed_count") > 0).any().over("copy")
    )


def _log_ids(found: pl.DataFrame, openings: pl.DataFrame) -> pl.DataFrame:
    """`copy` and `run_id`: a hash of the first records from the start line on.

    Stores hold these ids for years, so the recipe must never change."""
    start = pl.when(role == "version").then("segment").min().over("copy").fill_null(-1)
    texts = (
        found.filter(pl.col("segment") >= start)
        .select("copy", "segment")
        .join(openings, "segment", maintain_order="left_right")
        .group_by("copy")
        .agg(text=pl.col("in_id").head(_RECORDS_IN_ID).str.join("\n"))
    )
    return segments.with_ids(texts, LOG_LETTER)
