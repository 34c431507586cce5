"""Group lines into records."""

from collections.abc import Callable, Sequence

import polars as pl

from bootlake.components.klog import json_records
from bootlake.components.klog.distinct import per_distinct
from bootlake.components.klog.lines import HEADER_WIDTH, lines
from bootlake.components.positions import OPENS_EXCERPT, located
from bootlake.wrappers.logs import Excerpt

# A component's rules: for each message its `kind`, `subject`, `template` and `attrs`, and the
# `bare_severity` that it has if it stands on a line with no header.
Meanings = Callable[[pl.Series], pl.DataFrame]

_SEVERITY_OF_LETTER = {"I": "info", "W": "warning", "E": "error", "F": "fatal"}
_OWN_FORM = (
    r'^(?:Flag --\S+ has been deprecated|\{"level":|panic: |fatal error: |[Ee]rror: '
    r'|time="[^"]*" level=|[A-Z]{4}\[[^\]]*\] |\S+\.service: '
    r"|[0-9]{4}/[0-9]{2}/[0-9]{2} [0-9:]{8} )"
)
_CONTINUES = r"^(?:[\s+,}\])-]|\[[+-]\])"
_STACK_FOLLOWS = (
    r"^(?:panic: |fatal error: |goroutine [0-9]+ )|Observed a panic|panic serving|panic'd"
)
_TRACE_LINE = r"Trace\[[0-9]+\]:"
_OPEN_ERROR = r"[ ,]err(?:or)?:"
_ITEM_END = r"(?:ms \([0-9:.]{12}\)\]*|s\):)\s*$"
_ORIGIN = r"^ *(?:[0-9]{1,18} +)?(?:[^ \t\n\]]+:[0-9]+)?\] ?"
# These and `kind` are enums until they are stored. As text they cost 3% in CPU time and memory.
_FORMAT, _SEVERITY = pl.Enum(["klog", "json", "bare"]), pl.Enum(_SEVERITY_OF_LETTER.values())

text, row, timed, trace = map(pl.col, ("text", "row", "timed", "trace"))


def records(excerpts: Sequence[Excerpt], meanings: Meanings) -> pl.DataFrame:
    """One row a record, log by log.

    Beside the columns of `events` that need no run: `log`, `file`, `month`, `clock`, the `epoch`
    of a JSON time, the `printed_zone` of the etcd client's, and a `wrapper_epoch`.
    """
    excerpts = sorted(excerpts, key=lambda excerpt: excerpt.log.number)
    frame = lines(excerpts).with_row_index("row").pipe(located, excerpts)
    frame = json_records.decoded(frame).pipe(_joined)
    from_klog, has_time = pl.col("letter").is_not_null(), pl.col("month").is_not_null()
    # Every format becomes `pid caller] message`, so that one stage serves them all.
    other_body = pl.coalesce("json_body", "] " + pl.when(~from_klog).then(text))
    bodies = frame.select(pl.coalesce(other_body, text.str.slice(HEADER_WIDTH))).to_series()
    frame = frame.drop("row", "excerpt", "line", "text", "json_body")
    frame = frame.hstack(per_distinct(bodies, lambda distinct: _described(distinct, meanings)))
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


def _described(bodies: pl.Series, meanings: Meanings) -> pl.DataFrame:
    body, origin = pl.col("body"), pl.col("origin")
    frame = bodies.to_frame("body").select(body, origin=body.str.extract(_ORIGIN, 0))
    message = body.str.slice(origin.str.len_chars().fill_null(0)).str.strip_chars_end()
    messages = frame.select(message=message.replace("", None))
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
