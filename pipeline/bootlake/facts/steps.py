"""The rows of `steps`. Several files can tell of the same ones, as Zuul's text and JSON do."""

import polars as pl

from bootlake.components.clocks import ZONE_STEP_S

_SAME_S = 2  # between the starts that two files give one step

log_id, started_at = pl.col("log_id"), pl.col("started_at")


def of_places(logged: pl.DataFrame, logs: pl.DataFrame) -> pl.DataFrame:
    """The `logged` steps of these logs, each once, and numbered through its log's `place`."""
    own = logs.select("log_id", "place", "build_id", "job", "path", log_start="started_at")
    steps = logged.join(own, "log_id").with_columns(count=pl.len().over(log_id))
    steps = steps.join(_repeating_logs(steps), "log_id", "anti")
    parents = steps.select("log_id", seq="parent_seq", is_innermost=False).unique()
    steps = steps.sort("place", "log_start", "path", "log_id", "seq").with_columns(
        step=pl.int_range(1, pl.len() + 1).over("place")
    )
    return steps.join(parents, ["log_id", "seq"], "left", maintain_order="left").with_columns(
        pl.col("is_innermost").fill_null(True),
        parent_step=pl.col("parent_seq") + pl.col("step") - pl.col("seq"),
    )


def _repeating_logs(steps: pl.DataFrame) -> pl.DataFrame:
    """Those most of whose tasks are in a longer log too, if perhaps in another zone."""
    rivals = steps.filter(
        log_id.n_unique().over("place") > 1, pl.col("kind").is_in(["task", "step"])
    ).drop_nulls("started_at")
    is_json = pl.col("path").str.contains(r"\.json(?:\.gz)?$")
    ranks = rivals.unique("log_id").sort(-pl.col("count").cast(pl.Int64), is_json, "path", log_id)
    slot = (started_at.dt.epoch("s") % ZONE_STEP_S) // _SAME_S
    rivals = rivals.join(ranks.select(log_id).with_row_index("rank"), "log_id").with_columns(
        slot=slot
    )
    near = pl.concat_list((pl.col("slot") + step) % (ZONE_STEP_S // _SAME_S) for step in (-1, 0, 1))
    best = rivals.select("place", "name", "rank", slot=near).explode("slot")
    best = best.group_by("place", "name", "slot").agg(best_rank=pl.min("rank"))
    return (
        rivals.join(best, ["place", "name", "slot"])
        .group_by(log_id)
        .agg(share=(pl.col("best_rank") < pl.col("rank")).mean())
        .filter(pl.col("share") > 0.5)
    )
