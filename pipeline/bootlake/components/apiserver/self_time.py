"""Nest the items of each trace, and charge each instant of it to one of them.

The printed durations overlap. A step is measured from the item before it, and ends at its clock;
a span starts at its clock, but is measured to the end of the whole trace. So each item gets an
interval, and each instant goes to the shortest interval that covers it, on a tie the deeper one.
"""

import polars as pl

from bootlake.components.klog.distinct import spread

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
