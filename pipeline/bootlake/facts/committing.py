"""Bring the facts up to date before a commit.

They follow from what the store holds, and never from the order in which it came. So it does no
harm to name more than has changed, and only rows that differ are written.
"""

from collections.abc import Collection, Mapping

import polars as pl

from bootlake.facts import builds, clusters, ends, logs, members, requests
from bootlake.schema import BUILD_FOLDERS, BUILDS, CLUSTERS, COMPONENT_LOGS, MILESTONES, RUNS, TEXT
from bootlake.store.transaction import Transaction


def refresh(
    transaction: Transaction,
    ids: Collection[str],
    build_ids: Collection[str] = (),
    found_in: Mapping[str, str] = {},
) -> None:
    """After the runs and logs with these `ids` were added, changed or removed.

    `build_ids` are further builds whose rows may change, and `found_in` is as for `builds.linked`.
    """
    ids = pl.Series(list(ids), dtype=TEXT)
    _refresh(transaction, ids, transaction.replaced(RUNS, ids), build_ids, found_in)


def refresh_all(transaction: Transaction) -> None:
    transaction.drop([*transaction.parts(CLUSTERS), *transaction.parts(MILESTONES)])
    ids = pl.concat([transaction.ids(RUNS), transaction.ids(COMPONENT_LOGS)])
    build_ids = {*transaction.ids(BUILDS), *transaction.ids(BUILD_FOLDERS)}
    _refresh(transaction, ids, RUNS.frame(), build_ids, {})


def _refresh(
    transaction: Transaction,
    ids: pl.Series,
    before: pl.DataFrame,
    build_ids: Collection[str],
    found_in: Mapping[str, str],
) -> None:
    stored = transaction.lookup(RUNS, "run_id", ids)
    touched = ends.with_causes(transaction, builds.linked(transaction, stored, found_in))
    old_and_new = pl.concat([before, stored, touched])
    build_ids = {*build_ids, *old_and_new["build_id"].drop_nulls()}

    every_run = transaction.read(RUNS, pl.lit(True), pl.col(members.COLUMNS))
    every_run = every_run.update(touched[members.COLUMNS], "run_id", include_nulls=True)
    every_run, cluster_ids = members.regrouped(transaction, every_run, old_and_new)

    own = every_run.filter(pl.col("cluster_id").is_in(cluster_ids.implode()))
    others = transaction.lookup(RUNS, "run_id", own.join(touched, "run_id", "anti")["run_id"])
    runs = pl.concat([touched, others]).update(own["run_id", "cluster_id"], "run_id")
    runs = clusters.with_failed_starts(runs)
    transaction.update(RUNS, pl.concat([stored, others]), runs)

    builds.refresh(transaction, build_ids)
    clusters.refresh(transaction, cluster_ids, runs)
    if transaction.parts(COMPONENT_LOGS):
        placed = logs.refresh(transaction, ids, build_ids, cluster_ids, every_run)
        requests.drop_repeats(transaction, placed)
