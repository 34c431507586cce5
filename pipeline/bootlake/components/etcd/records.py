"""Read etcd's lines: zap's JSON, and capnslog's text with raft's lines among it."""

from collections.abc import Sequence

import polars as pl

from bootlake.components.durations import milliseconds
from bootlake.components.etcd.rules import KINDS, SUBJECT_FIELDS
from bootlake.components.json_lines import JsonReader
from bootlake.components.kinds import kinds_and_subjects
from bootlake.components.klog.distinct import per_distinct
from bootlake.components.klog.lines import lines
from bootlake.components.klog.templates import templates
from bootlake.components.positions import located
from bootlake.schema import INTEGER, PAIRS, TEXT
from bootlake.wrappers.logs import Excerpt

ZAP_SQL = """
SELECT fields['ts'] AS zap_time, fields['level'] AS zap_level, fields['caller'] AS zap_caller,
    fields['msg'] AS zap_message,
    map_from_entries(list_filter(
        map_entries(fields), LAMBDA field: field.key NOT IN ('ts', 'level', 'caller', 'msg')
    )) AS attrs
FROM (SELECT try(from_json(text, '"MAP(VARCHAR, VARCHAR)"')) AS fields FROM lines)
"""
_CAPNSLOG = (
    r"^(?<raft>raft)?(?<time>[0-9]{4}[-/][0-9]{2}[-/][0-9]{2} [0-9:]{8}(?:\.[0-9]+)?) "
    r"(?<level>[CEWNIDT] \||[A-Z]+:) (?:(?<package>[a-z0-9/]+): )?(?<text>.*)"
)
_SEVERITY_OF_LEVEL = {
    **dict.fromkeys(("warn", "W |", "WARN:", "WARNING:"), "warning"),
    **dict.fromkeys(("error", "dpanic", "E |", "ERROR:"), "error"),
    **dict.fromkeys(("fatal", "panic", "C |", "FATAL:", "PANIC:"), "fatal"),
}
_TOOK = r"(?:^sync duration of |took too long \()([^\s,)]+)"
_KEY = r'key:\\?"([^"\\]+)'

text, message, attrs = pl.col("text"), pl.col("message"), pl.col("attrs")


def records(excerpts: Sequence[Excerpt], zap_reader: JsonReader) -> pl.DataFrame:
    """One row a line. Its `clock` is in epoch microseconds: of UTC if it has an `epoch` too."""
    excerpts = sorted(excerpts, key=lambda excerpt: excerpt.log.number)
    frame = lines(excerpts).select("excerpt", "line", text.str.strip_chars_end())
    frame = located(frame, excerpts).filter(text != "")
    objects = frame.select(pl.when(text.str.starts_with("{")).then(text))
    frame = frame.hstack(zap_reader.read(objects.to_arrow()["text"]))

    old = pl.col("old").struct
    zoned = pl.col("zap_time").str.replace("Z$", "+0000")
    epoch = zoned.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%z", time_unit="us", strict=False)
    local = old["time"].str.replace_all("/", "-")
    local = local.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    frame = frame.with_columns(old=text.str.extract_groups(_CAPNSLOG)).with_columns(
        epoch=pl.when(pl.col("zap_message").is_not_null()).then(epoch.dt.epoch("us")),
        local=local.dt.epoch("us"),
    )
    is_zap, is_old = pl.col("epoch").is_not_null(), pl.col("local").is_not_null()
    level = pl.coalesce("zap_level", old["level"])
    return frame.select(
        *("log", "file", "line_number", "wrapper_epoch", "epoch"),
        clock=pl.coalesce("epoch", "local"),
        month=pl.lit(None, INTEGER),
        pid=pl.lit(None, INTEGER),
        format=pl.when(is_zap)
        .then(pl.lit("zap"))
        .when(is_old)
        .then(pl.lit("capnslog"))
        .otherwise(pl.lit("bare")),
        severity=pl.when(text.str.contains("^(?:panic|fatal error): "))
        .then(pl.lit("fatal"))
        .otherwise(level.replace_strict(_SEVERITY_OF_LEVEL, default="info")),
        caller=pl.coalesce("zap_caller", old["raft"], old["package"]),
        message=pl.when(is_zap).then("zap_message").when(is_old).then(old["text"]).otherwise(text),
        attrs=pl.when(is_zap, attrs.map.len() > 0).then(attrs).cast(PAIRS),
    ).pipe(with_meanings)


def with_meanings(events: pl.DataFrame) -> pl.DataFrame:
    """Set `kind`, `subject`, `template` and `duration_ms`."""
    events = events.with_columns(per_distinct(events["message"], _meanings))
    request = pl.coalesce(attrs.map.get("request"), message)
    key = pl.when(pl.col("kind") == "slow_apply").then(request).str.extract(_KEY)
    fields = (attrs.map.get(name) for name in ("took", "duration", "time spent"))
    named = (pl.when(pl.col("kind") != "other").then(attrs.map.get(n)) for n in SUBJECT_FIELDS)
    return events.with_columns(
        subject=pl.coalesce("subject", key, *named),
        duration_ms=milliseconds(pl.coalesce(*fields, message.str.extract(_TOOK))),
    )


def _meanings(messages: pl.Series) -> pl.DataFrame:
    unnamed = pl.repeat(None, len(messages), dtype=TEXT, eager=True)
    return kinds_and_subjects(messages, KINDS).with_columns(template=templates(messages, unnamed))
