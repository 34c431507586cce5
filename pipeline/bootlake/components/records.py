"""Group klog's lines into records. Those in JSON are written as klog would have."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from bootlake.components.clocks import clock_of
from bootlake.components.distinct import per_distinct
from bootlake.components.lines import HEADER_WIDTH, OPENS_EXCERPT, lines, located
from bootlake.components.messages import without_specs
from bootlake.wrappers.logs import LAST_WORDS, Excerpt

# A component's rules: for each message its `kind`, `subject`, `template` and `attrs`, and the
# `bare_severity` that it has if it stands on a line with no header.
Meanings = Callable[[pl.Series], pl.DataFrame]
Kept = Callable[[pl.Series], pl.Series]

_SEVERITY_OF_LETTER = {"I": "info", "W": "warning", "E": "error", "F": "fatal"}
_COMMAND = r"##\[|\$ |\+\+? [a-z][\w./-]*(?: |\s*$)|TASK \[|\[Pipeline\] |section_start:"
_OWN_FORM = (
    rf'^(?:Flag --\S+ has been deprecated|\{{"level":|{LAST_WORDS}|{_COMMAND}'
    r'|time="[^"]*" level=|[A-Z]{4}\[[^\]]*\] |[0-9]{4}/[0-9]{2}/[0-9]{2} [0-9:]{8} )'
)
_CONTINUES = r"^(?:[\s+,}\])-]|\[[+-]\])"
_STACK_FOLLOWS = (
    r"^(?:panic: |fatal error: |SIG[A-Z]+: |goroutine [0-9]+ )"
    r"|Observed a panic|panic serving|panic'd"
)
_TRACE_LINE = r"Trace\[[0-9]+\]:"
_OPEN_ERROR = r"[ ,]err(?:or)?:"
_ITEM_END = r"(?:ms \([0-9:.]{12}\)\]*|s\):)\s*$"
_ORIGIN = r"^ *(?:[0-9]{1,18} +)?(?:[^ \t\n\]]+:[0-9]+)?\] ?"
# These and `kind` are enums until they are stored. As text they cost 3% in CPU time and memory.
_FORMAT, _SEVERITY = pl.Enum(["klog", "json", "bare"]), pl.Enum(_SEVERITY_OF_LETTER.values())

text, row, timed, trace = map(pl.col, ("text", "row", "timed", "trace"))


def records(
    excerpts: Sequence[Excerpt], meanings: Meanings, kept: Kept = without_specs
) -> pl.DataFrame:
    """One row a record, log by log, with what is `kept` of its message.

    Beside the columns of `events` that need no run: `log`, `file`, `month`, `clock`, the `epoch`
    of a JSON time, the `printed_zone` of the etcd client's, and a `wrapper_epoch`.
    """
    excerpts = sorted(excerpts, key=lambda excerpt: excerpt.log.number)
    frame = lines(excerpts).with_row_index("row").pipe(located, excerpts)
    frame = _with_json(frame).pipe(_joined)
    from_klog, has_time = pl.col("letter").is_not_null(), pl.col("month").is_not_null()
    # Every format becomes `pid caller] message`, so that one stage serves them all.
    other_body = pl.coalesce("json_body", "] " + pl.when(~from_klog).then(text))
    bodies = frame.select(pl.coalesce(other_body, text.str.slice(HEADER_WIDTH))).to_series()
    frame = frame.drop("row", "excerpt", "line", "text", "json_body")
    frame = frame.hstack(per_distinct(bodies, lambda own: _described(own, meanings, kept)))
    letters = {ord(letter): severity for letter, severity in _SEVERITY_OF_LETTER.items()}
    return frame.with_columns(
        format=pl.when(from_klog)
        .then(pl.lit("klog", _FORMAT))
        .when(has_time)
        .then(pl.lit("json", _FORMAT))
        .otherwise(pl.lit("bare", _FORMAT)),
        severity=pl.coalesce(
            pl.col("letter").replace_strict(letters, default=None, return_dtype=_SEVERITY),
            pl.col("json_severity").cast(_SEVERITY),
            "bare_severity",
        ),
    ).drop("letter", "json_severity", "bare_severity")


def _described(bodies: pl.Series, meanings: Meanings, kept: Kept) -> pl.DataFrame:
    body, origin = pl.col("body"), pl.col("origin")
    frame = bodies.to_frame("body").select(body, origin=body.str.extract(_ORIGIN, 0))
    message = body.str.slice(origin.str.len_chars().fill_null(0)).str.strip_chars_end()
    messages = frame.select(message=message.replace("", None))
    messages = messages.with_columns(message=kept(messages["message"]))
    meant = meanings(messages["message"]).cast({"bare_severity": _SEVERITY})
    return pl.concat([_pid_and_caller(frame["origin"]), messages, meant], how="horizontal")


def _pid_and_caller(origins: pl.Series) -> pl.DataFrame:
    words = origins.str.strip_chars(" ]").str.split(" ")
    pid, caller = words.list.first().cast(pl.Int64, strict=False), words.list.last()
    return pl.DataFrame({"pid": pid, "caller": caller.replace("", None)})


def _joined(frame: pl.DataFrame) -> pl.DataFrame:
    """Append to each record the lines that continue it, and drop blank lines."""
    loose = pl.col("month").is_null()
    near = frame.select("row", "excerpt", "text", "letter", timed=~loose).filter(
        ~timed | ~timed.shift(-1, fill_value=True)
    )
    if near.is_empty():
        return frame
    near = near.with_columns(
        trace=pl.when(timed | text.str.starts_with("Trace[")).then(text).str.extract(_TRACE_LINE, 0)
    ).with_columns(
        owner=_since(timed, row),
        of_trace=(~timed & (trace == _since(timed, pl.when(timed).then(trace)))).fill_null(False),
    )
    near = _owners(near)
    continuing = near.filter(pl.col("owner") != row)
    tails = continuing.group_by("owner").agg(text.implode()).with_columns(text.list.join(""))
    texts = frame["text"]
    whole = texts.gather(tails["owner"]) + tails["text"]
    gone = near.filter(pl.col("owner").ne_missing(row))["row"]
    keep = pl.repeat(True, frame.height, eager=True).scatter(gone, False)
    frame = frame.with_columns(text=texts.scatter(tails["owner"], whole))
    # The text of a JSON record is its line, so what follows that line is added to its body.
    if frame["json_body"].null_count() < frame.height:
        more = pl.when(pl.col("json_body").is_not_null()).then(text).str.extract(r"(?s)(\n.*)")
        frame = frame.with_columns(pl.col("json_body") + more.fill_null(""))
    return frame.filter(keep)


def _owners(near: pl.DataFrame) -> pl.DataFrame:
    """Set `owner`: the row at which each line's record starts. A blank line has none."""
    anchor, blank, dumps, in_dump = map(pl.col, ("anchor", "blank", "dumps", "in_dump"))
    of_trace = pl.col("of_trace")
    open_error = text.str.contains(_OPEN_ERROR) & ~text.str.contains(_ITEM_END)
    near = near.with_columns(
        blank=~text.str.contains(r"\S"),
        anchor=timed | text.str.contains(_OWN_FORM),
        dumps=pl.col("letter").eq_missing(ord("F")) | text.str.contains(_STACK_FOLLOWS),
        unfinished=open_error & (trace.is_not_null() | text.str.contains(r":\s*$")),
    ).with_columns(in_dump=_since(anchor | dumps, dumps))
    continues = (
        ~anchor
        & (
            of_trace
            | blank
            | text.str.contains(_CONTINUES)
            | (in_dump & ~dumps)
            | (dumps & in_dump.shift(fill_value=False))
            | _since(anchor | of_trace, pl.col("unfinished"))
        )
        & _since(~blank, ~blank).shift(fill_value=False).and_(~OPENS_EXCERPT)
    )
    starts = pl.col("starts")
    owner = pl.when(of_trace).then("owner").otherwise(pl.when(starts).then(row))
    owner = pl.when((text != "\n") | in_dump).then(_since(starts | of_trace, owner))
    return near.with_columns(starts=~continues & ~blank).with_columns(owner=owner)


def _since(start: pl.Expr, value: pl.Expr) -> pl.Expr:
    """The value at the last row where `start` held, within the excerpt."""
    return value.gather(pl.when(start | OPENS_EXCERPT).then(pl.int_range(pl.len())).forward_fill())


# Lines of `--logging-format=json`, written as klog would have, and the etcd client's lines.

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


def _with_json(lines: pl.DataFrame) -> pl.DataFrame:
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
    etcd = pl.when(etcd.str.starts_with("20")).then(etcd)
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
        json_clock=clock_of(moment),
    )
    return (
        lines.join(found, "row", "left", maintain_order="left")
        .with_columns(
            month=pl.coalesce("month", "json_month"),
            clock=pl.coalesce("clock", "json_clock"),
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
