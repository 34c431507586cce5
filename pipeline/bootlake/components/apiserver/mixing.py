"""Notice the lines of several servers in one log, where nothing says which line is whose."""

import polars as pl

from bootlake.components.klog.distinct import detached

REASON = (
    "it has the lines of several API servers, and nothing says which is whose; export each "
    "server's log by itself, or with its name on every line, as `kubectl logs --prefix` does"
)
_ONCE_IN_A_RUN = ["reconciler_chosen", "serving", "priority_classes_ready"]
_ONLY_WHEN_SERVING = ["priority_classes_ready", "quota_evaluator_added", "ip_allocated"]
_LONGEST_START_US = 3_600_000_000

kind, clock = pl.col("kind"), pl.col("clock")


def signs(records: pl.DataFrame) -> pl.DataFrame:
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
