"""Keep `builds` in step with the runs, and with what the builds' folders have said.

A run belongs to the build in whose folder it was found. Any other run that has the label `build`
belongs to the build that its labels name.
"""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence

import polars as pl

from bootlake.ci.build import RECAP, with_result
from bootlake.schema import BUILD_FOLDERS, BUILDS, LABELS_WITH_COLUMNS, RUNS, TEXT, Row, Table
from bootlake.store.transaction import Transaction

_RESULTS = {
    "failed": "FAIL|ERROR|TIME.*OUT|RETRY_LIMIT|DISK_FULL|LOST",
    "passed": "^(SUCCE|PASS|OK$)",
    "aborted": "ABORT|CANCEL|SKIP",
    "running": "^(RUNNING|PENDING)$",
}


def id_of(job: str | None, build: str | None) -> str | None:
    if build is None:
        return None
    name = f"{job or ''}\n{build}"
    return "b" + hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:20]


def add_folders(transaction: Transaction, arrived: pl.DataFrame, *, force: bool) -> dict[str, str]:
    """Add what these folders say now to what they said before. Returns the id for each path."""
    at_same_path = transaction.lookup(BUILD_FOLDERS, "path", arrived["path"])
    # A damaged sidecar can hide the job's name, which is part of the id.
    known_ids = {(p, b): id for p, b, id in at_same_path["path", "build", "build_id"].iter_rows()}
    ids = {
        path: known_ids.get((path, build), build_id)
        for path, build, build_id in arrived["path", "build", "build_id"].iter_rows()
    }
    stored = _by_id(transaction, BUILD_FOLDERS, ids.values())
    merged = dict(stored)
    for new in arrived.iter_rows(named=True):
        old = merged.get(build_id := ids[new["path"]], {})
        merged[build_id] = {
            **{name: new[name] or old.get(name) for name in new},
            "build_id": build_id,
            "labels": (old.get("labels") or {}) | new["labels"],
            "pruned": bool(old.get("pruned")) and not force,
        }
    _write_changed(transaction, BUILD_FOLDERS, merged, stored)
    return ids


def mark_pruned(transaction: Transaction, build_ids: Collection[str]) -> None:
    """Without its runs, such a build is left out. It would seem to have left no log."""
    folders = transaction.lookup(BUILD_FOLDERS, "build_id", build_ids)
    transaction.upsert(BUILD_FOLDERS, folders.filter(~pl.col("pruned")).with_columns(pruned=True))


def linked(
    transaction: Transaction, runs: pl.DataFrame, found_in: Mapping[str, str]
) -> pl.DataFrame:
    """These runs with their `job` and `build_id`.

    `found_in` has the build of each run that has just been found in a build's folder.
    """
    with_folder = _by_id(transaction, BUILD_FOLDERS, runs["build_id"].drop_nulls())
    runs = runs.with_columns(job=pl.col("labels").map.get("job"))
    names = runs.select("run_id", "build_id", "job", pl.col("labels").map.get("build"))
    ids = [
        found_in.get(run_id) or (old_id if old_id in with_folder else id_of(job, build))
        for run_id, old_id, job, build in names.iter_rows()
    ]
    return runs.with_columns(build_id=pl.Series(ids, dtype=TEXT))


def refresh(transaction: Transaction, build_ids: Collection[str]) -> None:
    """Make the rows of these builds anew."""
    if not build_ids:
        return
    folders = _by_id(transaction, BUILD_FOLDERS, build_ids)
    runs = transaction.lookup(RUNS, "build_id", build_ids)
    runs_of = runs["build_id", "started_at", "labels"].rows_by_key("build_id", named=True)
    rows = {
        build_id: _row(build_id, folders.get(build_id, {}), runs_of.get(build_id, []))
        for build_id in sorted(build_ids)
        if build_id in runs_of or (build_id in folders and not folders[build_id]["pruned"])
    }
    stored = _by_id(transaction, BUILDS, build_ids)
    transaction.delete(BUILDS, "build_id", stored.keys() - rows.keys())
    _write_changed(transaction, BUILDS, rows, stored)


def _row(build_id: str, folder: Row, runs: Sequence[Row]) -> Row:
    own = with_result(folder.get("labels") or {})
    labels = _shared_labels(runs) | own | (folder.get("set_labels") or {})
    if "result" in labels:
        labels["result"] = labels["result"].upper()
    starts = (
        folder.get("started_at"),
        min((run["started_at"] for run in runs), default=None),
        folder.get("finished_at"),
        folder.get("modified_at"),
    )
    return {
        "build_id": build_id,
        **{key: labels.get(key) for key in LABELS_WITH_COLUMNS},
        "revision": labels.get("revision", folder.get("revision")),
        "url": labels.get("url", folder.get("url")),
        "started_at": next(filter(None, starts)),
        "finished_at": folder.get("finished_at"),
        "path": folder.get("path"),
        "labels": dict(sorted(labels.items())),
        "outcome": _outcome(labels, folder),
        "run_count": len(runs),
    }


def _outcome(labels: Mapping[str, str], folder: Row) -> str:
    if result := labels.get("result"):
        fitting = (outcome for outcome, words in _RESULTS.items() if re.search(words, result))
        return next(fitting, "unknown")
    # Zuul, which alone has pipelines and recaps, uploads nothing before a build has ended.
    has_ended = (
        folder.get("finished_at") or "pipeline" in labels or RECAP in folder.get("labels", ())
    )
    return "running" if folder.get("started_at") and not has_ended else "unknown"


def _shared_labels(runs: Sequence[Row]) -> dict[str, str]:
    """The labels on which the runs do not differ. Of several results, a bad one counts."""
    values: dict[str, set[str]] = {}
    for run in runs:
        for key, value in (run["labels"] or {}).items():
            values.setdefault(key, set()).add(value.upper() if key == "result" else value)
    if results := values.get("result"):
        values["result"] = {min(results, key=lambda result: (result == "SUCCESS", result))}
    return {key: each.pop() for key, each in values.items() if len(each) == 1}


def _by_id(transaction: Transaction, table: Table, build_ids: Collection[str]) -> dict[str, Row]:
    rows = transaction.lookup(table, "build_id", build_ids).iter_rows(named=True)
    return {row["build_id"]: row for row in rows}


def _write_changed(
    transaction: Transaction, table: Table, rows: Mapping[str, Row], stored: Mapping[str, Row]
) -> None:
    changed = [row for build_id, row in rows.items() if row != stored.get(build_id)]
    transaction.upsert(table, table.frame(changed))
