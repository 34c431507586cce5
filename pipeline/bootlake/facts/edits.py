"""What the user has said with `store label` and `store prune`. No reading of a file changes it."""

from collections.abc import Collection, Iterable, Mapping

import polars as pl

from bootlake.facts import deriving
from bootlake.schema import COMPONENT_LOGS, COPIES, PRUNED, RUNS, SET_LABELS
from bootlake.store.transaction import Transaction


def labels(transaction: Transaction) -> dict[str, dict[str, str]]:
    """By the id of a run or a build."""
    return dict(transaction.read(SET_LABELS, pl.lit(True)).iter_rows())


def label(transaction: Transaction, given: Mapping[str, Mapping[str, str]]) -> None:
    """Add to the labels of each id."""
    stored = transaction.lookup(SET_LABELS, "id", given.keys())
    old = dict(stored.iter_rows())
    rows = [{"id": key, "labels": {**old.get(key, {}), **new}} for key, new in given.items()]
    transaction.update(SET_LABELS, stored, SET_LABELS.frame(rows))


def pruned(transaction: Transaction, ids: Collection[str], *where: pl.Expr) -> set[str]:
    return set(transaction.lookup(PRUNED, "id", ids, *where)["id"])


def prune(transaction: Transaction, ids: Collection[str], *, is_meant: bool = True) -> None:
    """Take these runs, logs or builds out, and keep them out."""
    if not len(ids):
        return
    runs = transaction.lookup(RUNS, "run_id", ids).rename({"run_id": "id"})
    logs = transaction.lookup(COMPONENT_LOGS, "log_id", ids).rename({"log_id": "id"})
    deriving.remove_runs(transaction, ids)
    left = transaction.lookup(RUNS, "cluster_id", runs["cluster_id"].drop_nulls())
    left = left.group_by("cluster_id").agg(left_id=pl.min("run_id"))
    known = pl.concat([runs.join(left, "cluster_id", "left"), logs], how="diagonal")
    rows = PRUNED.frame([{"id": each, "is_meant": is_meant} for each in ids])
    transaction.upsert(PRUNED, rows.update(known, "id"))
    copies = transaction.lookup(COPIES, "run_id", ids)
    transaction.update(COPIES, copies, copies.with_columns(is_stored=False))


def pass_on(
    transaction: Transaction, successors: Iterable[tuple[str, str]], kept: Collection[str]
) -> None:
    """Each pair is an id, and one by which its lines or its folder are known now.

    What has become part of one of the `kept` stays with it.
    """
    if not (pairs := sorted({(old, new) for old, new in successors if old != new})):
        return
    said, passed = labels(transaction), dict[str, dict[str, str]]()
    for old, new in pairs:
        if old in said:
            passed[new] = said[old] | passed.get(new, said.get(new, {}))
    label(transaction, passed)
    gone = transaction.lookup(PRUNED, "id", [old for old, _ in pairs])
    was_pruned = set(gone["id"])
    kept = {*kept, *(new for old, new in pairs if old not in was_pruned)}
    renamed = pl.DataFrame(pairs, ["id", "new_id"], orient="row")
    rows = gone.join(renamed, "id").with_columns(id="new_id").drop("new_id")
    transaction.upsert(PRUNED, rows.filter(~pl.col("id").is_in(list(kept))))
