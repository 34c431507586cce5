"""The `traces` and `trace_steps` tables."""

import polars as pl

from bootlake.components.apiserver import trace_fields
from bootlake.components.apiserver.trace_fields import with_request
from bootlake.components.clocks import nearest_zone
from bootlake.components.distinct import spread
from bootlake.components.messages import as_maps, nanoseconds
from bootlake.schema import TRACE_STEPS, TRACES, Table

_DURATION = r"-?[0-9][0-9.hm]*[^\] ]?s"
_TIMING = r"[ \n]-?[0-9]{1,12}ms \([0-9:.]{12}\)\]*"
_START = r"[0-9]{2}-[A-Za-z]{3}-[0-9]{4} [0-9:.]{12}"
_CLOCK_WIDTH = len("10:00:00.000")

line, rest = pl.col("line"), pl.col("rest")


def candidates(events: pl.DataFrame) -> pl.DataFrame:
    narrow = events.select("run_id", "seq", "ts", "kind", "message")
    return narrow.filter(pl.col("kind") == "trace")


def traces_and_steps(found: pl.DataFrame) -> dict[Table, pl.DataFrame]:
    """`found` are the `candidates` among some events."""
    if found.is_empty():
        return {}
    prefix = pl.col("message").str.extract(r"^[^:]*:", 0)
    found = (
        found.with_row_index("trace")
        .with_columns(prefix=prefix)
        .with_columns(lines=pl.col("message").str.split(pl.col("prefix")))
    )
    heads = _heads(found)
    lines = found.select("trace", line=pl.col("lines").list.slice(2)).explode("line")
    lines = lines.with_columns(line.str.strip_chars(), old=heads["old"].gather(lines["trace"]))
    heads = _with_totals(heads, lines)
    items = pl.concat([_old_steps(lines), _items(lines)], how="diagonal_relaxed")
    del found, lines  # each is a copy of all the text
    items = with_self_time(items.sort("trace", maintain_order=True), heads)
    charged = items.group_by("trace").agg(charged=pl.col("self_ns").sum())
    traces = heads.join(charged, "trace", "left", maintain_order="left").with_columns(
        duration_ms=pl.col("total_ns") / 1e6,
        unattributed_ms=(pl.col("total_ns") - pl.col("charged").fill_null(0)) / 1e6,
    )
    steps = items.hstack(heads.select("run_id", "seq", "started_at")[items["trace"]]).with_columns(
        started_at=pl.col("started_at") + pl.duration(microseconds=pl.col("offset_ns") // 1000),
        duration_ms=pl.col("printed_ns") / 1e6,
        self_ms=pl.col("self_ns") / 1e6,
        fields=as_maps(trace_fields.entries(items["rest"]), items.height),
    )
    steps = TRACE_STEPS.conform(steps)
    del items
    return {TRACES: TRACES.conform(with_request(traces)), TRACE_STEPS: steps}


def _heads(found: pl.DataFrame) -> pl.DataFrame:
    """`"name" pairs (start) (total time: N):`, read from both ends: the pairs can hold anything."""
    timing = rf"\((?:started: [^()]*|{_START})\)\s+\(total time: [^()]*\)"
    head, suffix = pl.col("head"), pl.col("suffix")
    frame = found.select(
        *("trace", "run_id", "seq", "ts"),
        trace_id=pl.col("prefix").str.slice(6).str.strip_suffix("]:").cast(pl.Int64, strict=False),
        head=pl.col("lines").list.get(1).str.strip_chars(),
    ).with_columns(suffix=head.str.extract(timing + r"[^()]*$", 0))
    body = head.str.head(head.str.len_chars() - suffix.str.len_chars().fill_null(0)).str.slice(1)
    frame = frame.with_columns(body=body, times=suffix.str.slice(1).str.splitn(")", 3))
    body, start, name = pl.col("body"), pl.col("start"), pl.col("name")
    frame = frame.with_columns(
        name=body.str.extract('^[^"]*', 0),
        start=pl.col("times").struct[0],
        total=pl.col("times").struct[1].str.split(": ").list.last(),
    )
    old = start.str.starts_with("started: ")
    old_start = pl.when(old).then(start).str.extract(r"[0-9-]{10} [0-9:.]+", 0)
    return frame.with_columns(
        rest=body.str.slice(name.str.len_chars() + 1).str.strip_chars(),
        old=old.fill_null(False),
        local_start=pl.coalesce(
            old_start.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False),
            start.str.to_datetime("%d-%b-%Y %H:%M:%S%.3f", time_unit="us", strict=False),
        ),
    ).drop("head", "body", "suffix", "times")


def _with_totals(heads: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """From 1.19 the END line has the total to the nanosecond, and is always printed."""
    is_end = ~pl.col("old") & line.str.contains(rf"^\[{_DURATION}\] \[{_DURATION}\] END")
    ends = lines.filter(is_end).filter(pl.col("trace").is_first_distinct())
    ends = ends.select("trace", end=line.str.slice(1).str.splitn("]", 2).struct[0])
    end, total_ns = pl.col("end"), pl.col("total_ns")
    heads = heads.with_columns(spread(ends["end"], ends["trace"], heads.height))
    heads = heads.with_columns(total_ns=nanoseconds(end)).with_columns(
        total_ns.fill_null(nanoseconds(pl.when(total_ns.is_null()).then("total"))).clip(0),
        truncated=~pl.col("old") & end.is_null(),
    )
    # The start is on the server's clock. The trace ends as it is logged, which shows the zone.
    ahead = (pl.col("local_start") - pl.col("ts")).dt.total_seconds() + total_ns / 1e9
    zone_s = nearest_zone(ahead)
    return heads.with_columns(started_at=pl.col("local_start") - pl.duration(seconds=zone_s))


def _old_steps(lines: pl.DataFrame) -> pl.DataFrame:
    """Up to 1.18: `[since the start] [since the last step] text pairs`."""
    pattern = (
        rf"(?s)^\[(?<end>{_DURATION})\] \[(?<printed>{_DURATION})\] (?<name>.*?)"
        r"(?: (?<rest>(?:len|err|count|size|error):.*))?$"
    )
    old = lines.filter("old")
    if old.is_empty():
        return pl.DataFrame(schema={"trace": pl.UInt32, "end_ns": pl.Int64})
    return (
        old.select("trace", line.str.extract_groups(pattern))
        .unnest("line")
        .filter(~pl.col("name").str.contains(r"^END(?:\s|$)"))
        .select(
            *("trace", "name", "rest"),
            is_span=False,
            closes=0,
            printed_ns=nanoseconds(pl.col("printed")),
            end_ns=nanoseconds(pl.col("end")),
        )
    )


def _items(lines: pl.DataFrame) -> pl.DataFrame:
    """From 1.19: `---"step" pairs Nms (end)` or `["span" pairs Nms (start)`, then any `]`."""
    suffix, timing = pl.col("suffix"), pl.col("timing")
    is_span = line.str.starts_with('["')
    frame = (
        lines.filter(~pl.col("old") & (is_span | line.str.starts_with('---"')))
        # A line that is not the trace's own can have been taken for part of an unfinished error.
        .with_columns(suffix=line.str.extract(rf"{_TIMING}(?:\s*\n[^()]*)?$", 0))
        .drop_nulls("suffix")
        .with_columns(
            parts=line.str.strip_suffix(suffix).str.splitn('"', 3),
            timing=suffix.str.slice(1).str.splitn("ms (", 2),
        )
    )
    clock = timing.struct[1].str.head(_CLOCK_WIDTH).str.to_time("%H:%M:%S%.3f", strict=False)
    return frame.select(
        "trace",
        name=pl.col("parts").struct[1],
        rest=pl.col("parts").struct[2].str.strip_chars(),
        is_span=is_span,
        closes=timing.struct[1]
        .str.splitn("\n", 2)
        .struct[0]
        .str.count_matches("]", literal=True)
        .cast(pl.Int64),
        printed_ns=timing.struct[0].cast(pl.Int64) * 1_000_000,
        clock_ns=clock.cast(pl.Int64),
    )


# Nest the items of each trace, and charge each instant of it to one of them.
#
# The printed durations overlap. A step is measured from the item before it, and ends at its clock;
# a span starts at its clock, but is measured to the end of the whole trace. So each item gets an
# interval, and each instant goes to the shortest interval that covers it, on a tie the deeper one.

_MS, _SECOND, _DAY = 10**6, 10**9, 86_400 * 10**9
_SPAN_THRESHOLD = 500 * _MS  # a shorter span is not printed

trace, is_span, printed, total = map(pl.col, ("trace", "is_span", "printed_ns", "total_ns"))
start, end, row = pl.col("start"), pl.col("end"), pl.col("row")


def with_self_time(items: pl.DataFrame, heads: pl.DataFrame) -> pl.DataFrame:
    """Add `step`, `depth`, `parent_step`, `offset_ns` from the trace's start, and `self_ns`."""
    begin = pl.col("local_start").dt.time().cast(pl.Int64)
    items = items.hstack(heads.select(total.fill_null(0), begin=begin)[items["trace"]])
    items = items.with_row_index("row").pipe(_nested).pipe(_with_intervals)
    overlapping = items.filter("has_spans").select("row", "trace", "depth", start, end)
    charged = _charged(overlapping)
    # Without spans, steps follow one another, and their clocks are not needed.
    so_far = pl.min_horizontal(printed.clip(0).cum_sum().over("trace"), total)
    charged_ns = spread(charged["charged"], charged["row"], items.height)
    items = items.with_columns(so_far=so_far, charged=charged_ns)
    before = pl.when(pl.col("step") > 1).then(pl.col("so_far").shift()).otherwise(0)
    own = pl.when("has_spans").then("charged").otherwise(pl.col("so_far") - before)
    return items.with_columns(self_ns=own.fill_null(0))


def _in_any(condition: pl.Expr) -> pl.Expr:
    """Whether it holds for any item of the trace."""
    return condition.any().over("trace")


def _nested(items: pl.DataFrame) -> pl.DataFrame:
    """Depth comes from the brackets, because flattening destroys the indentation."""
    change = is_span.cast(pl.Int64) - pl.col("closes")
    items = items.with_columns(
        pl.col("printed_ns").fill_null(0),
        step=(row - row.first().over("trace") + 1).cast(pl.Int64),
        depth=(change.cum_sum().over("trace") - change).clip(0),
        has_spans=_in_any(is_span),
    )
    spans = items.filter(is_span).select(
        "trace", "row", depth=pl.col("depth") + 1, parent_step="step"
    )
    return items.join_asof(spans, on="row", by=["trace", "depth"], check_sortedness=False)


def _with_intervals(items: pl.DataFrame) -> pl.DataFrame:
    clock, at = pl.col("clock_ns"), pl.col("at")
    # Clocks have no date, and are rounded down, so one can be a little before the start.
    since_begin = (clock - pl.col("begin") + _SECOND) % _DAY - _SECOND
    items = items.with_columns(at=pl.coalesce("end_ns", since_begin))
    # 1.19.0 to 1.21.10 print 00 for every second.
    zeroed = clock // _SECOND % 60 == 0
    impossible = (at > total + 2 * _MS) | (at < printed - 2 * _MS)
    false_clocks = ~_in_any(~zeroed) & _in_any(zeroed & impossible & ~is_span)
    inside = pl.min_horizontal(at.clip(0), total)
    items = items.with_columns(
        start=pl.when(is_span).then(inside).otherwise((inside - printed.clip(0)).clip(0)),
        end=pl.when(is_span)
        .then(pl.min_horizontal(inside + printed.clip(0), total))
        .otherwise(inside),
        trusted=~false_clocks & at.is_not_null(),
    ).with_columns(offset_ns=pl.when("trusted").then(start))

    # A span is over once a sibling starts after both its last step and its threshold.
    parent = pl.col("parent_step").fill_null(0)
    last_steps = items.filter(~is_span).group_by("trace", step="parent_step").agg(last=end.max())
    spans = items.filter(is_span).select("row", "trace", "step", "start", parent=parent)
    spans = spans.join(last_steps, ["trace", "step"], "left").select(
        "row", "trace", "parent", free=pl.max_horizontal("last", start + _SPAN_THRESHOLD) - _MS
    )
    siblings = items.select("trace", parent=parent, next_start=start).sort("next_start")
    cut = spans.sort("free").join_asof(
        siblings,
        left_on="free",
        right_on="next_start",
        by=["trace", "parent"],
        strategy="forward",
        check_sortedness=False,
    )
    items = items.join(cut.select("row", "next_start"), "row", "left", maintain_order="left")
    return items.with_columns(end=pl.min_horizontal(end, "next_start"))


def _charged(intervals: pl.DataFrame) -> pl.DataFrame:
    """Cut each trace at every start and end, and give each slice to its best interval."""
    intervals = intervals.filter(end > start)
    slices = (
        pl.concat([intervals.select(trace, edge=start), intervals.select(trace, edge=end)])
        .unique()
        .sort("trace", "edge")
        .with_row_index("slice")
        .with_columns(width=pl.col("edge").shift(-1) - pl.col("edge"))
    )
    return (
        intervals.join(slices.select(trace, start="edge", first="slice"), ["trace", "start"])
        .join(slices.select(trace, end="edge", last="slice"), ["trace", "end"])
        .sort(end - start, -pl.col("depth"), "row")
        .select("row", slice=pl.int_ranges("first", "last", dtype=pl.UInt32))
        .explode("slice")
        .filter(pl.col("slice").is_first_distinct())
        .join(slices, "slice")
        .group_by("row")
        .agg(charged=pl.sum("width"))
    )
