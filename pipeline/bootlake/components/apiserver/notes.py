"""What is amiss in a log: the lines of several servers, repeated records, a cut."""

import polars as pl

from bootlake.components.apiserver.recognition import HIDDEN_RECORDS
from bootlake.components.clocks import HALF_A_YEAR_US
from bootlake.components.distinct import detached
from bootlake.components.messages import QUOTED
from bootlake.components.segments import STEP_BACK_US, last_before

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


# Notice the lines of several servers in one log, where nothing says which line is whose.

MIXED = (
    "it has the lines of several API servers, and nothing says which is whose; export each "
    "server's log by itself, or with its name on every line, as `kubectl logs --prefix` does"
)
_ONCE_IN_A_RUN = ["reconciler_chosen", "serving", "priority_classes_ready"]
_ONLY_WHEN_SERVING = ["priority_classes_ready", "quota_evaluator_added", "ip_allocated"]
_LONGEST_START_US = 3_600_000_000

kind, clock = pl.col("kind"), pl.col("clock")


def mixing_signs(records: pl.DataFrame) -> pl.DataFrame:
    narrow = records.select("segment", "kind", "subject", "clock")
    return detached(
        narrow.filter(kind.is_in(_ONCE_IN_A_RUN + _ONLY_WHEN_SERVING)).drop_nulls("clock")
    )


def mixed_families(segments: pl.DataFrame, signs: pl.DataFrame) -> pl.Series:
    """Those in which a run has plainly got records of the run before it, which had not ended.

    Either it does twice what a server does once, and the other never does it; or it answers
    requests before it listens.
    """
    runs = segments.group_by("copy", maintain_order=True).agg(
        pl.first("log", "family"),
        pl.col("pid").last(ignore_nulls=True),
        has_ended=(pl.col("is_fatal") | pl.col("is_shut_down")).any(),
    )
    if runs["log"].is_unique().all():
        return runs["family"].clear()
    wait = (
        clock.filter(kind == "serving").first()
        - clock.filter(kind.is_in(_ONLY_WHEN_SERVING)).first()
    )
    own = (
        signs.join(segments.select("segment", "copy"), "segment", maintain_order="left")
        .with_columns(times=clock.n_unique().over("copy", "kind", "subject"))
        .group_by("copy")
        .agg(
            is_twice=(kind.is_in(_ONCE_IN_A_RUN) & (pl.col("times") > 1)).any(),
            is_early=(kind == "reconciler_chosen").any() & wait.is_between(1, _LONGEST_START_US),
            is_ready=(kind == "priority_classes_ready").any(),
        )
    )
    runs = runs.join(own, "copy", "left", maintain_order="left")
    runs = runs.with_columns(pl.col(pl.Boolean).fill_null(False))
    return runs.filter(
        *(pl.col(name) == pl.col(name).shift() for name in ("log", "pid")),
        ~pl.col("has_ended").shift(),
        pl.col("is_early") | (pl.col("is_twice") & ~pl.col("is_ready").shift()),
    )["family"]
