"""`store prune`."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.facts import builds, committing
from bootlake.ingest import overlaps, removal
from bootlake.query import run_names
from bootlake.query.session import Session
from bootlake.schema import RUNS
from bootlake.store.transaction import Transaction

_RUNS = "SELECT run_id, run_name, started_at FROM runs ORDER BY started_at, run_id"
_LOGS = """
SELECT log_id FROM component_logs
WHERE list_contains($1, log_id) OR list_contains($2, build_id) OR cluster_id IN (
    SELECT cluster_id FROM stored_runs GROUP BY cluster_id HAVING bool_and(run_id IN $3)
)
"""


class Doomed(NamedTuple):
    runs: pl.DataFrame
    build_ids: list[str]
    log_ids: list[str]  # of the other components


def doomed(session: Session, names: Sequence[str]) -> Doomed:
    """What is named or, with no name, all that is chosen. A cluster's logs go with its last run."""
    runs, logs = session.frame(_RUNS), session.frame("SELECT log_id FROM component_logs")["log_id"]
    if not names:
        build_ids = session.frame("SELECT build_id FROM builds")["build_id"].to_list()
        return Doomed(runs, build_ids, logs.to_list())
    named = [run_names.find(session, name) for name in names if name not in logs]
    run_ids = [run_id for each in named for run_id in each.run_ids]
    build_ids = [each.build_id for each in named if each.build_id]
    own_logs = session.rows(_LOGS, list(names), build_ids, run_ids)
    own_runs = runs.filter(pl.col("run_id").is_in(run_ids))
    return Doomed(own_runs, build_ids, [row["log_id"] for row in own_logs])


def prune(transaction: Transaction, doomed: Doomed) -> None:
    """Delete runs and logs, and remember their ids so that the next ingest leaves them out.

    Their builds, and those that are doomed themselves, go too unless they still have a run.
    """
    run_ids = doomed.runs["run_id"].to_list()
    tails = {each: overlaps.beside(transaction, each, run_ids) for each in COMPONENTS}
    their_builds = transaction.lookup(RUNS, "run_id", run_ids)["build_id"].drop_nulls()
    concerned = {*their_builds, *doomed.build_ids}
    removal.prune_runs(transaction, [*run_ids, *doomed.log_ids])
    for component, own in tails.items():
        overlaps.recount(transaction, component, own)
    builds.mark_pruned(transaction, concerned)
    committing.refresh(transaction, [*run_ids, *doomed.log_ids], concerned)
