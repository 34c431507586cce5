"""`store label` and `store prune`."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from bootlake.facts import committing, edits
from bootlake.query import run_names
from bootlake.query.session import Session
from bootlake.schema import RUNS
from bootlake.store.transaction import Transaction

_RUNS = "SELECT run_id, run_name, started_at FROM runs ORDER BY started_at, run_id"


def label(
    transaction: Transaction,
    run_ids: Collection[str],
    build_id: str | None,
    labels: Mapping[str, str],
) -> None:
    """On runs and on the build that was named, whose later runs get them too."""
    build_ids = [build_id] if build_id else []
    edits.label(transaction, dict.fromkeys([*run_ids, *build_ids], labels))
    committing.refresh(transaction, run_ids, build_ids)


class Doomed(NamedTuple):
    runs: pl.DataFrame
    build_ids: list[str]
    log_ids: list[str]  # of the other components


def doomed(session: Session, names: Sequence[str]) -> Doomed:
    """What is named or, with no name, all that is chosen."""
    runs, logs = session.frame(_RUNS), session.frame("SELECT log_id FROM component_logs")["log_id"]
    if not names:
        build_ids = session.frame("SELECT build_id FROM builds")["build_id"].to_list()
        return Doomed(runs, build_ids, logs.to_list())
    named = [run_names.find(session, name) for name in names if name not in logs]
    run_ids = [run_id for each in named for run_id in each.run_ids]
    build_ids = [each.build_id for each in named if each.build_id]
    own_runs = runs.filter(pl.col("run_id").is_in(run_ids))
    return Doomed(own_runs, build_ids, [name for name in names if name in logs])


def prune(transaction: Transaction, doomed: Doomed) -> None:
    """A build stays if it still has a run. A cluster's other logs go with its last run."""
    ids = [*doomed.runs["run_id"], *doomed.log_ids]
    edits.prune(transaction, ids)
    with_run = transaction.lookup(RUNS, "build_id", doomed.build_ids)["build_id"]
    edits.prune(transaction, set(doomed.build_ids) - set(with_run))
    committing.refresh(transaction, ids, doomed.build_ids)
