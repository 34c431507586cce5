"""Builds, and the labels of their runs.

A run belongs to the build in whose folder it was found. Any other run that has the label `build`
belongs to the build that its labels name.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from bootlake.ci import sidecars, zuul
from bootlake.ci.build import Build, Facts, outcome_of
from bootlake.facts import edits
from bootlake.read.files import is_gone
from bootlake.schema import (
    BUILDS,
    COPIES,
    LABELS_WITH_COLUMNS,
    LOG_LETTER,
    PAIRS,
    RUNS,
    SIDECARS,
    TEXT,
    Row,
    frame_of,
    make_id,
)
from bootlake.store.transaction import Transaction

# What these options say of a folder is kept like a sidecar's word. The later one outranks.
OPTIONS = ("--label-from", "--label")
OF_FORMAT_3 = ""  # likewise, and any sidecar outranks it


@dataclass
class Folder:
    """All that has been said of a build's folder, also by sidecars that are gone."""

    path: str
    said: dict[str, Facts]
    folder_id: str = ""
    build_id: str | None = None

    @cached_property
    def build(self) -> Build:
        build = sidecars.merged(self.path, self.said)
        build.add(self.said.get(OF_FORMAT_3, Facts()))
        return build

    @property
    def given(self) -> dict[str, str]:
        return {k: v for name in OPTIONS for k, v in self.said.get(name, Facts()).labels.items()}

    @property
    def named_id(self) -> str | None:
        """What the user calls the job must not change which build this is."""
        return id_of(self.given | self.build.labels)


def id_of(labels: Mapping[str, str]) -> str | None:
    if "build" not in labels:
        return None
    name = f"{labels.get('job', '')}\n{labels['build']}"
    return "b" + hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:20]


def still_holding(earlier: Mapping[str, str], said_now: Collection[str]) -> dict[str, str]:
    """The labels of an option that is left out hold on, unless something else speaks now."""
    return {key: value for key, value in earlier.items() if key not in said_now}


def add_folders(transaction: Transaction, arrived: Sequence[Folder]) -> set[str]:
    """Each sidecar replaces what it said before, and each folder gets its ids.

    Returns the ids of the builds that these were, and are.
    """
    stored = transaction.lookup(SIDECARS, "path", [each.path for each in arrived])
    at_path: dict[str, list[Folder]] = {}
    for each in _folders(stored).values():
        at_path.setdefault(each.path, []).append(each)
    rows, successors, build_ids = [], [], set()
    for new in arrived:
        said, old = dict(new.said), _same_build(new, at_path.get(new.path, []))
        for name, facts in old.said.items() if old else ():
            if name in OPTIONS and name not in said:
                now = new.given | new.build.labels_with_result
                said[name] = facts._replace(labels=still_holding(facts.labels, now))
            elif name not in OPTIONS and said.get(name, Facts()).says_nothing:  # gone, or damaged
                said[name] = facts
        new.folder_id = old.folder_id if old else make_id("f", f"{new.path}\0{new.said}")
        new.build_id = Folder(new.path, said).named_id
        own = {"folder_id": new.folder_id, "build_id": new.build_id, "path": new.path}
        rows += [own | {"name": name} | facts._asdict() for name, facts in said.items()]
        build_ids |= {new.build_id, old and old.build_id}
        if old and old.build_id and new.build_id:
            successors.append((old.build_id, new.build_id))
    stored = stored.filter(pl.col("folder_id").is_in([each.folder_id for each in arrived]))
    transaction.update(SIDECARS, stored, SIDECARS.frame(rows))
    edits.pass_on(transaction, successors, kept=())
    return {each for each in build_ids if isinstance(each, str)}


def runs_in(transaction: Transaction, folders: Sequence[Folder]) -> list[str]:
    """With the logs. Those that expired before any sidecar came are taken in now."""
    if not folders:
        return []
    ids = {f"{each.path}/": each.folder_id for each in folders}
    folder = pl.col("path").str.extract_many(list(ids), overlapping=True).list.max()
    is_inside = pl.col("folder_id").is_null() & pl.col("path").str.starts_with(folder)
    rows = transaction.lookup(COPIES, "run_id", transaction.read(COPIES, is_inside)["run_id"])
    own = pl.when(is_inside).then(folder.replace(ids)).otherwise("folder_id")
    transaction.update(COPIES, rows, rows.with_columns(folder_id=own))
    found = transaction.lookup(COPIES, "folder_id", ids.values(), only=["run_id"])
    return found["run_id"].to_list()


def _same_build(new: Folder, earlier: Sequence[Folder]) -> Folder | None:
    """A path can be used for one build after another, and a sidecar can be half written."""

    def names_differ(old: Mapping[str, str], now: Mapping[str, str]) -> bool:
        # Of all sidecars, only YAML can be read when it is cut in the middle of a name.
        fits = str.startswith if zuul.INVENTORY in new.said else str.__eq__
        return any(k in old and not fits(now.get(k, old[k]), old[k]) for k in ("job", "build"))

    def is_contradicted(old: Folder) -> bool:
        both = [(old.said[name], new.said[name]) for name in old.said.keys() & new.said.keys()]
        times = [(a.started_at, b.started_at) for a, b in both]
        times += [(a.finished_at, b.finished_at) for a, b in both]
        is_rewritten = any(a.modified_at != b.modified_at for a, b in both)
        return (
            names_differ(*(sidecars.merged("", each.said).labels for each in (old, new)))
            or names_differ(old.said.get(OF_FORMAT_3, Facts()).labels, new.build.labels)
            or any(a and b and a != b for a, b in times)
            or (is_rewritten and names_differ(old.given, new.given))
        )

    same = [each for each in earlier if each.build_id and each.build_id == new.named_id]
    return next(iter(same or [each for each in earlier if not is_contradicted(each)]), None)


def _folders(rows: pl.DataFrame) -> dict[str, Folder]:
    """By their ids, the last written first."""
    found: dict[str, Folder] = {}
    rows = rows.sort("modified_at", descending=True, nulls_last=True)
    for key, name, build_id, path, *facts in rows[
        "folder_id", "name", "build_id", "path", *Facts._fields
    ].iter_rows():
        found.setdefault(key, Folder(path, {}, key, build_id)).said[name] = Facts(*facts)
    return found


def labelled(transaction: Transaction, ids: Collection[str]) -> pl.DataFrame:
    """The `labels`, `job` and `build_id` of each of these runs or logs, by its `id`."""
    columns = "run_id", "rank", "folder_id", "path_labels", "labels"
    copies = transaction.lookup(COPIES, "run_id", ids, only=columns).sort("rank", descending=True)
    folders = _folders(transaction.lookup(SIDECARS, "folder_id", copies["folder_id"].drop_nulls()))
    said: dict[str, dict[str, str]] = {each: {} for each in ids}
    found_in: dict[str, str] = {}
    for run_id, _, folder_id, path_labels, labels in copies.iter_rows():
        if folder := folders.get(folder_id):
            said[run_id] |= folder.build.labels_with_result
            if folder.build_id:
                found_in[run_id] = folder.build_id
        said[run_id] |= (path_labels or {}) | (labels or {})
    edited, rows = edits.labels(transaction), []
    for run_id, labels in said.items():
        applied = set[str]()  # a label can rename a build, which can then be labelled again
        while (build_id := found_in.get(run_id) or id_of(labels)) and build_id not in applied:
            labels |= edited.get(build_id, {})
            applied.add(build_id)
        labels |= edited.get(run_id, {})
        build_id = found_in.get(run_id) or id_of(labels)
        own = {"labels": dict(sorted(labels.items())) or None, "job": labels.get("job")}
        rows.append(own | {"id": run_id, "build_id": build_id})
    return frame_of(rows, {"id": TEXT, "labels": PAIRS, "job": TEXT, "build_id": TEXT})


def refresh(transaction: Transaction, build_ids: Collection[str]) -> None:
    """Make the rows of these builds anew."""
    if not build_ids:
        return
    folders_of: dict[str, list[Folder]] = {}
    for each in _folders(transaction.lookup(SIDECARS, "build_id", build_ids)).values():
        folders_of.setdefault(each.build_id or "", []).append(each)
    runs = transaction.lookup(RUNS, "build_id", build_ids)
    runs_of = runs["build_id", "run_id", "started_at", "labels"].rows_by_key("build_id", named=True)
    with_no_run = [each for key in folders_of.keys() - runs_of.keys() for each in folders_of[key]]
    shown = runs_of.keys() | (folders_of.keys() - _emptied(transaction, with_no_run))
    edited = edits.labels(transaction)
    rows = [
        _row(key, folders_of.get(key, []), runs_of.get(key, []), edited) for key in sorted(shown)
    ]
    stored = transaction.lookup(BUILDS, "build_id", build_ids)
    transaction.update(BUILDS, stored, BUILDS.frame(rows))


def _emptied(transaction: Transaction, folders: Sequence[Folder]) -> set[str]:
    """The builds that were pruned, or whose runs were. They would seem to have left no log."""
    build_of = {each.folder_id: each.build_id or "" for each in folders}
    is_run = ~pl.col("run_id").str.starts_with(LOG_LETTER)
    copies = transaction.lookup(COPIES, "folder_id", build_of, is_run, only=("run_id", "folder_id"))
    lacking = copies.join(transaction.lookup(RUNS, "run_id", copies["run_id"]), "run_id", "anti")
    return edits.pruned(transaction, build_of.values()) | {
        build_of[x] for x in lacking["folder_id"]
    }


def _row(
    build_id: str, folders: Sequence[Folder], runs: Sequence[Row], edited: Mapping[str, Row]
) -> Row:
    if len(folders) > 1:  # the fullest is believed
        sizes = {
            each.folder_id: sum(facts.size for facts in each.said.values()) for each in folders
        }
        folders = sorted(folders, key=lambda x: (is_gone(x.path), -sizes[x.folder_id], x.path))
    build, given = Build(), dict[str, str]()
    for folder in folders:
        build.add(folder.build)
        given = folder.given | given
    labels = _shared(run["labels"] for run in runs) | build.labels_with_result | given
    labels |= edited.get(build_id, {})
    if result := _shared(edited.get(run["run_id"]) for run in runs).get("result"):
        labels["result"] = result  # a run's result is its build's
    if "result" in labels:
        labels["result"] = labels["result"].upper()
    written = (facts.modified_at for each in folders for facts in each.said.values())
    starts = (
        build.started_at,
        min((run["started_at"] for run in runs), default=None),
        build.finished_at,
        min(filter(None, written), default=None),
    )
    return {
        "build_id": build_id,
        **{key: labels.get(key) for key in LABELS_WITH_COLUMNS},
        "revision": labels.get("revision", build.revision),
        "url": labels.get("url", build.url),
        "started_at": next(filter(None, starts)),
        "finished_at": build.finished_at,
        "path": folders[0].path if folders else None,
        "labels": dict(sorted(labels.items())),
        "outcome": _outcome(labels, build),
        "run_count": len(runs),
    }


def _outcome(labels: Mapping[str, str], build: Build) -> str:
    if result := labels.get("result"):
        return outcome_of(result) or "unknown"
    # Zuul, which alone has pipelines and recaps, uploads nothing before a build has ended.
    has_ended = build.finished_at or "pipeline" in labels or build.recap
    return "running" if build.started_at and not has_ended else "unknown"


def _shared(of_runs: Iterable[Mapping[str, str] | None]) -> dict[str, str]:
    """The labels on which the runs do not differ. Of several results, a bad one counts."""
    values: dict[str, set[str]] = {}
    for labels in of_runs:
        for key, value in (labels or {}).items():
            values.setdefault(key, set()).add(value.upper() if key == "result" else value)
    if results := values.get("result"):
        values["result"] = {min(results, key=lambda result: (result == "SUCCESS", result))}
    return {key: each.pop() for key, each in values.items() if len(each) == 1}
