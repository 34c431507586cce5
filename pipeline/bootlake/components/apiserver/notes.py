"""What a user should be told about a log that was read all the same."""

import polars as pl

from bootlake.components.apiserver.recognition import HIDDEN_RECORDS
from bootlake.components.klog.clocks import HALF_A_YEAR_US
from bootlake.components.klog.pairs import QUOTED
from bootlake.components.klog.segments import STEP_BACK_US, last_before

_CUT_START = r'^(?:[IWEF]\d{1,4}(?: [\d:.]*)?|\{"(?:ts|level)":.*[^}]| *\d* ?\S*\.go[:\d]*)$'
_STEP_BACK = (
    "a run's clock steps back by {} s: its records may be repeated, or of two servers, or its "
    "durations wrong"
)
_REPEATS = (
    "{} record(s) repeat earlier ones, as after `kubectl logs --since`; `events` has every line, "
    "and each trace counts once"
)


def notes(logs: pl.DataFrame, segments: pl.DataFrame, repeats: pl.DataFrame) -> pl.DataFrame:
    """`family` and `note`. `segments` are those of our logs, with their runs and dates."""

    def each(frame: pl.DataFrame, note: pl.Expr) -> pl.DataFrame:
        return frame.select("family", note=note).unique(maintain_order=True)

    hiding = logs.filter("is_ours", pl.col("hidden_count") > 0)
    others = (
        logs.filter(~pl.col("is_ours"), pl.col("is_ours").any().over("family"))
        .group_by("family")
        .agg(pl.col("row_count").sum())
        .filter(pl.col("row_count") > 0)
    )
    cut = segments.filter(pl.col("copy").is_last_distinct()).filter(_stops_short("last_message"))
    steps_back = _steps_back(segments).join(repeats, "family", "anti")
    return pl.concat(
        [
            each(segments.explode("date_notes").drop_nulls("date_notes"), pl.col("date_notes")),
            each(
                hiding, pl.format(f"{HIDDEN_RECORDS}; they are kept as bare events", "hidden_count")
            ),
            each(others, pl.format("{} records of other programs are left out", "row_count")),
            each(cut, pl.repeat("a run's last record is cut off", pl.len())),
            each(repeats, pl.format(_REPEATS, "repeat_count")),
            each(steps_back, pl.format(_STEP_BACK, "step_s")),
        ]
    )


def _stops_short(column: str) -> pl.Expr:
    """Whether a message is visibly cut. Many a cut cannot be seen."""
    text = pl.col(column).str
    unquoted = text.replace_all(QUOTED, "").str
    is_open = unquoted.count_matches(r"[\[{]") > unquoted.count_matches(r"[\]}]")
    return (
        pl.when(text.starts_with("Trace["))
        .then(~text.contains_any(["] END", "(started: "]))
        .when(text.starts_with('"') & ~text.contains("\n"))
        .then(unquoted.contains('"') | is_open)
        .otherwise(text.contains(_CUT_START))
    )


def _steps_back(segments: pl.DataFrame) -> pl.DataFrame:
    """The largest `step_s` of each family in which a clock goes back by more than a race."""
    step = pl.col("step")
    zone_us = pl.col("utc_offset_s").abs() * 1_000_000  # JSON records are in UTC, klog's not
    return (
        segments.with_columns(step=last_before("last_clock", "copy") - pl.col("first_clock"))
        .filter(
            step.is_between(STEP_BACK_US, HALF_A_YEAR_US, closed="none"),
            (step - zone_us).abs() > STEP_BACK_US,
        )
        .group_by("family")
        .agg(step_s=(step.max() / 1e6).round().cast(pl.Int64))
    )
