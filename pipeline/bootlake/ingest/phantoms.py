"""Runs that are none: pieces of other runs, with ids of their own."""

import polars as pl

from bootlake.components.component import Component
from bootlake.ingest import copies
from bootlake.schema import COPIES, INPUTS
from bootlake.store.transaction import Transaction

SAME_AS_ROTATED = "it has the same bytes as a file that was read with its rotated files"


def links_to_rotated_files(
    transaction: Transaction, component: Component, runs: pl.DataFrame, inputs: pl.DataFrame
) -> pl.Series:
    """Alone, a link to a family's newest file looks like a fragment, whichever comes first.

    `runs` and `inputs` are those that have just arrived.
    """
    arrived = inputs["family_digests"].explode().drop_nulls()
    earlier = transaction.lookup(COPIES, "digest", arrived)["run_id"]
    both = pl.concat([runs, copies.stored(transaction, component, earlier)], how="diagonal_relaxed")
    fragments = both.filter(component.is_fragment, pl.col("digest").is_not_null())
    if fragments.height:
        families = transaction.read(INPUTS, pl.col("family_digests").is_not_null())
        digests = pl.concat([arrived, families["family_digests"].explode()])
        fragments = fragments.filter(pl.col("digest").is_in(digests.implode()))
    return fragments["run_id"].unique()


def outgrown(transaction: Transaction, runs: pl.DataFrame, present: pl.Series) -> pl.Series:
    """A log that was read before its first records were all there had another id."""
    grown = runs.select("path", "first_clock", grown_count="timed_count")
    earlier = transaction.lookup(COPIES, "path", runs["path"]).join(grown, ["path", "first_clock"])
    return earlier.filter(
        ~pl.col("run_id").is_in(present.implode()), pl.col("timed_count") < pl.col("grown_count")
    )["run_id"].unique()
