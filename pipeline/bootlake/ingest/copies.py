"""Copies of one run can come in different tasks, or on different nights. This picks the best.

A frame of copies has the columns of `_copies`; `run_name`, `year_from` and `utc_offset_s`; and
`is_stored`, `is_parsed` and `has_parts`, which say where the copy's events are. A copy that is
neither stored nor parsed is a file with known bytes.
"""

from collections.abc import Collection

import polars as pl

from bootlake.components.component import Component
from bootlake.ingest.tasks import Staged
from bootlake.read.files import is_gone
from bootlake.schema import COPIES
from bootlake.store.transaction import Transaction

CONTENT = ("timed_count", "flattened", "tail_bytes")  # copies that agree in these hold the same

is_stored, is_parsed = pl.col("is_stored"), pl.col("is_parsed")


def stored(
    transaction: Transaction, component: Component, run_ids: Collection[str]
) -> pl.DataFrame:
    """The copies that the store has of these runs, with all the columns of the run's own row."""
    runs = transaction.lookup(component.runs, component.id_column, run_ids)
    runs = runs.filter(component.is_own).rename(component.shared_names).drop("path")
    return transaction.lookup(COPIES, "run_id", runs["run_id"]).join(runs, "run_id")


def rivals(staged: Staged, component: Component, held: pl.DataFrame) -> pl.DataFrame:
    """The copies that a task has brought, after the `held` ones of the same runs."""
    arrived = [_of_known_files(staged.files, held)]
    if component.name in staged.runs:
        arrived.insert(0, _parsed(staged.runs[component.name].copies, staged.files))
    new = pl.concat(arrived, how="diagonal_relaxed")
    old = held.join(new, "run_id", "semi").with_columns(is_stored=True)
    flags = pl.col("is_stored", "is_parsed", "has_parts")
    none = pl.DataFrame(schema={"copy": pl.Int64, "is_parsed": pl.Boolean, "has_parts": pl.Boolean})
    return pl.concat([old, new, none], how="diagonal_relaxed").with_columns(flags.fill_null(False))


def winners(copies: pl.DataFrame, outdated: pl.Series, *, force: bool) -> pl.DataFrame:
    """The best copy of each run. The stored one is `outdated` if its bytes were parsed anew."""
    gone = [path for path in copies.filter(is_stored)["path"].unique() if is_gone(path)]
    old = copies.filter(is_stored).select("run_id", old_source_ids="source_ids")
    is_outdated = pl.col("run_id").is_in(outdated.implode()) & is_parsed.any().over("run_id")
    # From the stored copy's own path, other bytes can mean other line numbers.
    is_news = ~is_stored & (pl.col("source_ids").ne_missing(pl.col("old_source_ids")) | force)
    least_is_best = [
        ~is_parsed & is_outdated,
        -pl.col("timed_count"),
        pl.col("flattened"),
        -pl.col("tail_bytes"),
        is_stored & pl.col("path").is_in(gone),  # findings must name a file that opens
        pl.col("digest").is_not_null(),  # rotated files before a single one
        pl.col("path"),
        ~is_news,
        ~is_stored,
        ~is_parsed,
    ]
    return (
        copies.join(old, "run_id", "left", maintain_order="left")
        .sort(least_is_best, maintain_order=True)
        .filter(pl.col("run_id").is_first_distinct())
        .drop("old_source_ids")
    )


def _parsed(found: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    newest = files.select(
        "path", "name", family="source_id", digest=pl.when(~pl.col("is_rotated")).then("digest")
    )
    return (
        found.join(newest, "family", maintain_order="left")
        .with_columns(run_name=_run_name(), is_parsed=True)
        .drop("family", "name")
    )


def _of_known_files(files: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """Such a file equals the stored copy. If its bytes have lost before, it brings only labels."""
    known = (
        files.filter("is_known")
        .select("path", "name", family="source_id", own_digest="digest", run_id="run_ids")
        .explode("run_id")
        .with_columns(run_name=_run_name())
    )
    is_equal = pl.col("own_digest").eq_missing(pl.col("digest"))
    like = held.drop("path", "run_name", "labels", "label_origins")
    return (
        known.join(like, "run_id", maintain_order="left")
        .with_columns(
            source_ids=pl.concat_list("family"),
            timed_count=pl.when(is_equal).then("timed_count").otherwise(0),
        )
        .drop("family", "name", "own_digest")
    )


def _run_name() -> pl.Expr:
    """The file's name; for its second run, with `#2`."""
    nth = pl.int_range(1, pl.len() + 1).over("family")
    return pl.when(nth > 1).then(pl.format("{}#{}", "name", nth)).otherwise("name")
