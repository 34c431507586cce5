"""Lines of `--logging-format=json`, written as klog would have, and the etcd client's lines."""

import json
from typing import Any

import polars as pl

from bootlake.components.klog.clocks import LEAP_YEAR
from bootlake.components.klog.distinct import per_distinct

_TIME = r'"ts": ?([0-9]{10,13}(?:\.[0-9]+)?|1\.[0-9]+e\+?[0-9]{1,2})'
_ETCD_TIME = r'^\{"level":"[a-z]+","ts":"([0-9T:.-]+(?:Z|[+-][0-9]{2}:?[0-9]{2}))"'
_ETCD_LEVELS = {"warn": "warning", "error": "error", "dpanic": "error"}
_COLUMNS = {
    "json_body": pl.String,
    "json_severity": pl.String,
    "epoch": pl.Int64,
    "printed_zone": pl.Int64,
}
_ESCAPES = {code: f"\\x{code:02x}" for code in [*range(32), 127]} | {
    ord(char): f"\\{letter}" for char, letter in zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True)
}


def decoded(lines: pl.DataFrame) -> pl.DataFrame:
    """Add `_COLUMNS`, and give each JSON record a `month` and a `clock`, in UTC."""
    text = pl.col("text")
    found = lines["row", "text"].filter(lines["letter"].is_null()).filter(text.str.starts_with("{"))
    if found.is_empty():
        return lines.with_columns(pl.lit(None, t).alias(name) for name, t in _COLUMNS.items())
    timeless = found["text"].str.replace(_TIME, '"ts":0')
    found = found.hstack(per_distinct(timeless, _rewritten))
    number = text.str.extract(_TIME).cast(pl.Float64)
    epoch = (number * pl.when(number < 1e11).then(1e6).otherwise(1e3)).round()
    epoch = pl.when(epoch.is_between(1e15, 4e15), pl.col("json_body").is_not_null()).then(epoch)
    etcd = text.str.extract(_ETCD_TIME).str.replace("Z", "+0000", literal=True)
    etcd_utc = etcd.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%z", time_unit="us", strict=False)
    etcd_local = etcd.str.extract("^(.{19})").str.to_datetime("%Y-%m-%dT%H:%M:%S", strict=False)
    level = text.str.extract(r'^\{"level":"([a-z]+)"').replace_strict(_ETCD_LEVELS, default=None)
    moment = pl.col("moment")
    found = found.with_columns(moment=epoch.cast(pl.Int64).cast(pl.Datetime("us"))).select(
        "row",
        json_body=pl.when(moment.is_not_null()).then("json_body"),
        json_severity=pl.when(moment.is_not_null()).then("json_severity").otherwise(level),
        epoch=pl.coalesce(moment.dt.epoch("us"), etcd_utc.dt.epoch("us")),
        printed_zone=etcd_local.dt.epoch("s") - etcd_utc.dt.epoch("s"),
        json_month=moment.dt.month().cast(pl.UInt8),
        json_clock=(moment.dt.replace(year=LEAP_YEAR) - pl.datetime(LEAP_YEAR, 1, 1)),
    )
    return (
        lines.join(found, "row", "left", maintain_order="left")
        .with_columns(
            month=pl.coalesce("month", "json_month"),
            clock=pl.coalesce("clock", pl.col("json_clock").dt.total_microseconds()),
        )
        .drop("json_month", "json_clock")
    )


def _rewritten(lines: pl.Series) -> pl.DataFrame:
    """The keys are arbitrary, which polars cannot decode, so Python reads each distinct line."""
    schema = {"json_body": pl.String, "json_severity": pl.String}
    return pl.DataFrame([_as_klog(line) for line in lines], schema, orient="row")


def _as_klog(line: str) -> tuple[str | None, str | None]:
    try:
        fields = json.loads(line, strict=False)
        if fields.pop("ts", None) != 0 or not isinstance(fields.get("msg"), str):
            return None, None
        message, caller = fields.pop("msg"), str(fields.pop("caller", ""))
        # Errors lack `v` from 1.23. Before, and so wherever there is no caller, only `err` tells.
        is_error = fields.pop("v", None) is None or ("err" in fields and not caller)
        keys = sorted(fields, key=lambda key: (key != "err", key != "logger"))
        pairs = "".join(f" {key}={_value(fields[key])}" for key in keys)
    except (ValueError, RecursionError):
        return None, None
    body = f"{caller.rpartition('/')[2]}] {_quoted(message) + pairs if pairs else message}"
    return body.encode(errors="replace").decode(), "error" if is_error else "info"


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _value(value: Any) -> str:
    if isinstance(value, dict) and "name" in value and value.keys() <= {"name", "namespace"}:
        value = "/".join(str(value[key]) for key in ("namespace", "name") if value.get(key))
    if not isinstance(value, str):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    if "\n" in value:
        return (
            "<\n" + "".join(f"\t{line}\n" for line in value.removesuffix("\n").split("\n")) + " >"
        )
    return _quoted(value)
