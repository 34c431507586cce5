"""Query results as SVG. Each is drawn at a phone's width; the page sets them side by side."""

from typing import Any

import altair as alt
import polars as pl
import vl_convert

from bootlake.terminal import visible

# From Okabe and Ito's palette. Colour never stands alone: shape or dash says the same.
BLUE, ORANGE, GREY, INK = "#0072B2", "#D55E00", "#767676", "#1b1f24"
_WIDTH, _ROW, _LABEL_CHARS = 340, 42, 56
_CONFIG = {
    "aria": False,
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "view": {"stroke": None},
    "axis": {"gridColor": "#ececec", "domainColor": "#999", "titleFontWeight": "normal"},
    "legend": {"orient": "top", "title": None, "offset": 6, "labelFontSize": 11},
}


def spread(rows: pl.DataFrame) -> str:
    """On a log scale, so that one late add-on does not flatten the first seconds."""
    times = ("p05_s", "p25_s", "p50_s", "p75_s", "p95_s")
    rows = rows.with_columns(pl.col(times).clip(0.01))
    periods = [name for name in ("recent", "baseline", "other") if name in rows["period"]]
    low, high = min(rows["p05_s"]) / 1.2, max(rows["p95_s"]) * 1.2
    ticks = [t * 10**e for e in range(-2, 7) for t in (1, 2, 5) if low <= t * 10**e <= high]
    x = alt.X(
        "p05_s:Q",
        title="seconds from the start (log scale)",
        scale=alt.Scale(type="log", domain=[low, high], nice=False),
        axis=alt.Axis(values=ticks[:: 1 + len(ticks) // 12] or alt.Undefined, format="~g"),
    )
    colours = [ORANGE if name == "recent" else BLUE for name in periods]
    shapes = ["diamond" if name == "recent" else "circle" for name in periods]
    base, labels = _labelled_rows(rows, "milestone")
    base = base.encode(
        color=alt.Color("period:N", scale=alt.Scale(domain=periods, range=colours)),
        yOffset=alt.YOffset("period:N", scale=alt.Scale(domain=periods, range=[18, 40])),
    )
    return _svg(
        base.mark_rule(strokeWidth=1).encode(x=x, x2="p95_s:Q"),
        base.mark_rule(strokeWidth=4).encode(x="p25_s:Q", x2="p75_s:Q"),
        base.mark_point(filled=True, size=60, opacity=1, stroke="white", strokeWidth=0.7).encode(
            x="p50_s:Q", shape=alt.Shape("period:N", scale=alt.Scale(domain=periods, range=shapes))
        ),
        labels,
    )


def trend(days: pl.DataFrame, changes: pl.DataFrame) -> str:
    names = {"p50_s": "median", "p95_s": "p95"}
    lines = days.rename(names).unpivot(["p95", "median"], index="run_date")  # the median on top
    span = (max(days["run_date"]) - min(days["run_date"])).days
    x = alt.X("run_date:T", title=None, scale=alt.Scale(type="utc", padding=8)).axis(
        format="%-d %b", tickCount=max(1, min(5, span)), labelOverlap="greedy", grid=False
    )
    kinds = list(names.values())
    base = _chart(lines).encode(
        x=x,
        y=alt.Y("value:Q", title="seconds", axis=alt.Axis(tickCount=4)),
        color=alt.Color("variable:N", scale=alt.Scale(domain=kinds, range=[BLUE, GREY])).legend(
            symbolType="stroke", symbolSize=300
        ),
    )
    dashes = alt.StrokeDash("variable:N", scale=alt.Scale(domain=kinds, range=[[1, 0], [4, 3]]))
    layers = [base.mark_line(strokeWidth=1.6).encode(strokeDash=dashes)]
    if days.height <= 40:
        dots = base.mark_circle(size=16 if days.height > 5 else 40, opacity=1)
        layers.append(dots)
    if changes.height:
        steps = _chart(changes.select("run_date", "change_share")).encode(x="run_date:T")
        layers += [
            steps.mark_rule(color=ORANGE, strokeWidth=1.5),
            steps.mark_text(color=ORANGE, fontWeight="bold", align="right", dx=-3, y=122).encode(
                text=alt.Text("change_share:Q", format="+.0%")
            ),
        ]
    return _svg(*layers, height=130)


def shares(rows: pl.DataFrame) -> str:
    base, labels = _labelled_rows(rows, "step_name")
    scale = alt.Scale(domain=[0, min(1.1, max(rows["share"]) * 1.18)], nice=False)
    base = base.encode(x=alt.X("share:Q", title="share of slow time", scale=scale).axis(format="%"))
    return _svg(
        base.mark_bar(color=BLUE, height=12, yOffset=6),
        base.mark_text(align="left", dx=4, dy=7).encode(text=alt.Text("share:Q", format=".1%")),
        labels,
    )


def stalls(rows: pl.DataFrame) -> str:
    kinds = ["one run", "shared by several runs"]
    rows = rows.with_columns(kind=pl.col("is_shared").replace_strict([False, True], kinds))
    base, labels = _labelled_rows(rows, "host")
    span = (max(rows["released_at"]) - min(rows["released_at"])).total_seconds()
    form = "%-d %b" if span > 5 * 86400 else "%-d %b %H:%M" if span > 600 else "%H:%M:%S"
    marks = base.mark_point(filled=True, opacity=0.8).encode(
        x=alt.X("released_at:T", title="time (UTC)", scale=alt.Scale(type="utc", padding=10)).axis(
            format=form, tickCount=4, labelOverlap="greedy", labelSeparation=6
        ),
        yOffset=alt.YOffset("kind:N", scale=alt.Scale(domain=kinds, range=[18, 40])),
        color=alt.Color("kind:N", scale=alt.Scale(domain=kinds, range=[BLUE, ORANGE])),
        shape=alt.Shape("kind:N", scale=alt.Scale(domain=kinds, range=["circle", "diamond"])),
        size=alt.value(60 if rows.height < 100 else 22),
    )
    return _svg(marks, labels)


def leases(rows: pl.DataFrame) -> str:
    """A client that lost its lease has waited until the deadline, whatever the traces show."""
    rows = rows.with_columns(worst_s=pl.col("deadline_s") - pl.col("headroom_s"))
    base, labels = _labelled_rows(rows, "client_name")
    scale = alt.Scale(domain=[0, max(*rows["worst_s"], *rows["deadline_s"]) * 1.18], nice=False)
    base = base.encode(x=alt.X("worst_s:Q", title="longest wait for a Lease, seconds", scale=scale))
    deadline = _chart(rows.select("deadline_s").head(1)).encode(x="deadline_s:Q")
    return _svg(
        base.mark_bar(color=BLUE, height=12, yOffset=6),
        base.mark_text(align="left", dx=4, dy=7).encode(text=alt.Text("worst_s:Q", format=".2f")),
        deadline.mark_rule(color=ORANGE, strokeDash=[4, 3]),
        deadline.mark_text(text="deadline", color=ORANGE, y=-6),
        labels,
    )


def webhook_timing(rows: pl.DataFrame) -> str:
    base, labels = _labelled_rows(rows, "webhook")
    reach = max(1.0, *rows["offset_s"].abs()) * 1.5
    powers = [10**e for e in range(-1, 7) if 10**e <= reach]
    x = alt.X(
        "offset_s:Q",
        title="seconds before (-) or after the address (log scale)",
        scale=alt.Scale(type="symlog", constant=0.1, domain=[-reach, reach], nice=False),
    ).axis(values=[*(-p for p in powers[::-1]), 0, *powers], format="~g", labelOverlap="greedy")
    zero = _chart(pl.DataFrame({"offset_s": [0.0]})).mark_rule(color=ORANGE, strokeDash=[4, 3])
    size = alt.Size("failure_count:Q", scale=alt.Scale(range=[25, 200], zero=False), legend=None)
    dots = base.mark_circle(color=BLUE, opacity=0.6, yOffset=7).encode(x=x, size=size)
    return _svg(zero.encode(x="offset_s:Q"), dots, labels)


def _chart(rows: pl.DataFrame) -> Any:
    times = pl.col(pl.Date, pl.Datetime).cast(pl.Datetime("ms")).dt.epoch("ms")
    return alt.Chart({"values": rows.with_columns(times).to_dicts()})


def _labelled_rows(rows: pl.DataFrame, name: str) -> tuple[Any, Any]:
    """Names are long, so each stands above its row, not beside it."""
    names = rows[name].unique(maintain_order=True)
    texts = [visible(text or "(unknown)") for text in names]
    texts = [t if len(t) <= _LABEL_CHARS else t[: _LABEL_CHARS - 1] + "…" for t in texts]
    legend = pl.DataFrame([names, pl.Series("label", texts)]).with_row_index("row")
    y = alt.Y("row:O", axis=None, scale=alt.Scale(type="band", padding=0))
    labels = _chart(legend.drop(name)).encode(y=y, text="label:N")
    style = {"align": "left", "x": 0, "dy": -11, "fontSize": 11}
    halo = labels.mark_text(stroke="white", strokeWidth=3, strokeJoin="round", **style)
    numbered = rows.join(legend.drop("label"), name, nulls_equal=True).drop(name)
    divider = _chart(legend.select("row")).mark_rule(color="#d9dee3", yOffset=-_ROW / 2).encode(y=y)
    return _chart(numbered).encode(y=y), divider + halo + labels.mark_text(color=INK, **style)


def _svg(*layers: Any, height: int | None = None) -> str:
    step = {"step": _ROW, "for": "position"}
    spec = alt.layer(*layers).to_dict(validate=False)
    spec |= {"width": _WIDTH - 30 * bool(height), "height": height or step, "config": _CONFIG}
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
