"""Bring a store of an older format up to date, one step for each format, and then reparse it.

A writer commits the result. A reader keeps it in a temporary folder, and leaves the store alone.

Format 2 added the indexes of milestones and failures. Format 3 added that of endpoints, `builds`,
the other components' tables, the parts' dates and `spare/`. Format 4 added `clusters`,
`milestones`, `past_findings`, `steps`, `pods` and `pulls`, each run's job, build and cluster,
`traces.is_long_running`, and the complaints to the index of failures.

Reparsing keeps each `run_id`, `seq`, `ts` and label, and never splits records anew. It cannot add
to requests, steps or saved objects, of whose files only some fields are kept.
"""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from bootlake.components import COMPONENTS, clocks
from bootlake.components.component import Component
from bootlake.errors import DamageError
from bootlake.facts import builds, committing
from bootlake.facts.deriving import Progress
from bootlake.read import rotation
from bootlake.read.files import EPOCH
from bootlake.schema import (
    BUILDS,
    COMPONENT_LOGS,
    COPIES,
    EVENTS,
    FAILURES,
    FORMAT_VERSION,
    FORMER_BUILD_RUNS,
    FORMER_COPIES,
    FORMER_FOLDERS,
    FORMER_INPUTS,
    FORMER_TABLES,
    INPUTS,
    INTEGER,
    PRUNED,
    REQUESTS,
    RUNS,
    SET_LABELS,
    SIDECARS,
    SOURCES,
    SPAN,
    TRACES,
)
from bootlake.store import parts
from bootlake.store.layout import Layout
from bootlake.store.manifest import Manifest, Snapshot
from bootlake.store.transaction import Transaction

_ALL = pl.lit(True)
_BY_HAND = "(store label)"  # among the origins of labels


def upgrade(transaction: Transaction, progress: Progress) -> None:
    """Bring it up to today's format and rules. All of that must go in one commit."""
    migrate(transaction)
    old = committing.outdated(transaction.parts(), transaction.rules)
    committing.reparse(transaction, old, progress)


def is_outdated(manifest: Manifest) -> bool:
    is_older = manifest.format_version < FORMAT_VERSION
    return is_older or bool(committing.outdated(manifest.parts, manifest.rules))


def migrate(transaction: Transaction) -> None:
    for version in range(transaction.format_version + 1, FORMAT_VERSION + 1):
        if version in STEPS:
            STEPS[version](transaction)


def upgraded(layout: Layout, stage: Path, snapshot: Snapshot, progress: Progress) -> Transaction:
    """For a reader, who will be told of any damaged part that it opens."""
    transaction = Transaction(layout, stage, snapshot, lambda damage: None, dry_run=True)
    upgrade(transaction, progress)
    return transaction


def _to_format_4(transaction: Transaction) -> None:
    for table in (RUNS, COMPONENT_LOGS, BUILDS, SOURCES, FORMER_COPIES, FORMER_FOLDERS):
        own = transaction.parts(table)
        if transaction.sound(own) != own:
            raise DamageError(f"the store cannot be upgraded while its {table.name} are damaged")
    copies, folders = transaction.read(FORMER_COPIES, _ALL), transaction.read(FORMER_FOLDERS, _ALL)
    inputs = transaction.read(FORMER_INPUTS, _ALL).rename({"time_options": "read_with"})
    transaction.upsert(INPUTS, inputs.with_columns(build_count=None))
    transaction.upsert(SIDECARS, _sidecars(folders))
    transaction.upsert(SET_LABELS, _set_labels(transaction, copies, folders))
    pruned = [{"id": each, "is_meant": True} for each in copies.filter("pruned")["run_id"]]
    pruned += [{"id": each, "is_meant": False} for each in folders.filter("pruned")["build_id"]]
    transaction.upsert(PRUNED, PRUNED.frame(pruned))
    transaction.upsert(COPIES, _copies(transaction, copies.filter(~pl.col("pruned")), folders))
    for table in FORMER_TABLES:
        transaction.drop(transaction.parts(table))
    for table in (RUNS, COMPONENT_LOGS, BUILDS):  # they have gained columns
        rows = transaction.read(table, _ALL)
        transaction.drop(transaction.parts(table))
        transaction.append(table, rows)
    if transaction.sound(events := transaction.parts(EVENTS)) != events:
        _add_derived_columns(transaction)


def _add_derived_columns(transaction: Transaction) -> None:
    """Reparsing would give them, but not to the rows of a run whose events are damaged."""
    from bootlake.components.apiserver.trace_fields import IS_LONG_RUNNING

    for part in transaction.sound(transaction.parts(TRACES)):
        transaction.rewrite(
            TRACES, part, lambda rows: rows.with_columns(is_long_running=IS_LONG_RUNNING)
        )
    for part in transaction.sound(transaction.parts(FAILURES)):
        transaction.rewrite(FAILURES, part, lambda rows: rows.with_columns(is_complaint=False))


def _sidecars(folders: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for row in folders.iter_rows(named=True):
        labels = row["labels"] or {}
        own = {"folder_id": row["build_id"], "name": builds.OF_FORMAT_3, "size": 0}
        rows.append(row | own | {"recap": labels.pop("_recap", None), "labels": labels})
    return SIDECARS.frame(rows)


def _set_labels(
    transaction: Transaction, copies: pl.DataFrame, folders: pl.DataFrame
) -> pl.DataFrame:
    runs = transaction.read(RUNS, _ALL).join(copies.drop_nulls("label_origins"), "run_id")
    said = dict(folders["build_id", "set_labels"].iter_rows())
    for run_id, labels, origins in runs["run_id", "labels", "label_origins"].iter_rows():
        said[run_id] = {key: labels[key] for key in origins if origins[key] == _BY_HAND}
    return SET_LABELS.frame([{"id": key, "labels": own} for key, own in said.items() if own])


def _copies(transaction: Transaction, copies: pl.DataFrame, folders: pl.DataFrame) -> pl.DataFrame:
    """The store had only each run's best copy. All its labels are taken to be from `--label`."""
    rows = pl.concat(
        _rows_of(transaction, each) for each in COMPONENTS if each.events.since_format < 4
    )
    rows = rows.join(copies.drop("path"), "run_id")
    links = transaction.read(FORMER_BUILD_RUNS, _ALL).join(folders, "build_id", "semi")
    # Another log was known to be in a folder only by its label and its path.
    by_label = rows.join(
        folders["build", "build_id", "path"],
        left_on=pl.col("labels").map.get("build"),
        right_on="build",
    )
    inside = by_label.filter(pl.col("path").str.starts_with(pl.col("path_right") + "/"))
    links = pl.concat([links, inside[links.columns]]).unique("run_id", keep="first")
    name = pl.col("run_name").str.extract_groups(r"(?s)^(?<name>.*?)(?:#(?<number>[0-9]{1,9}))?$")
    return COPIES.conform(
        rows.join(links.rename({"build_id": "folder_id"}), "run_id", "left").with_columns(
            rank=0,
            is_stored=True,
            reader_version=0,
            family=pl.col("source_ids").list.last(),
            name=name.struct["name"],
            number=name.struct["number"].cast(pl.Int64).fill_null(1),
            live_path=pl.col("path").map_batches(
                lambda paths: pl.Series(map(rotation.live_path, paths), dtype=pl.String), pl.String
            ),
            read_with=None,
            path_labels=None,
            options=pl.lit(""),
            read_at=EPOCH,
        )
    )


def _rows_of(transaction: Transaction, component: Component) -> pl.DataFrame:
    """What its own table and its events say of each run's copy."""
    runs = transaction.read(component.runs, component.is_own).rename(component.shared_names)
    time = pl.col(component.time_column)
    is_timed = pl.lit(True) if component.events is REQUESTS else pl.col("format") != "bare"
    in_sources = [
        events.group_by(run_id=component.id_column, source_id="source_id").agg(
            first_line=pl.min("line_number"),
            last_line=pl.max("line_number"),
            record_count=(time.is_not_null() & is_timed).sum().cast(INTEGER),
            first_time=time.filter(time.is_not_null() & is_timed).first(),
        )
        for events in (
            component.events.frame().lazy(),
            *(
                parts.scan([transaction.path(part)], component.events)
                for part in transaction.sound(transaction.parts(component.events))
            ),
        )
    ]
    local = clocks.local("first_time")
    spans = (
        transaction.read(
            FORMER_COPIES, _ALL, pl.col("run_id"), pl.col("source_ids").alias("source_id")
        )
        .explode("source_id")
        .join(runs["run_id", "utc_offset_s"], "run_id", maintain_order="left")
        .join(transaction.read(SOURCES, _ALL), "source_id", "left", maintain_order="left")
        .join(
            pl.concat(each.collect() for each in in_sources),
            ["run_id", "source_id"],
            "left",
            maintain_order="left",
        )
        .with_columns(
            pl.col("bytes", "first_line", "last_line").fill_null(0),
            record_count=pl.col("record_count_right").fill_null(0),
            first_clock=pl.when(component.events is not REQUESTS).then(clocks.clock_of(local)),
        )
        .group_by("run_id")
        .agg(spans=pl.struct(list(SPAN)))
    )
    has_start = (
        pl.col("start_kind") != "fragment"
        if component.runs is RUNS
        else pl.col("version").is_not_null()
    )
    return runs.join(spans, "run_id").select(
        *("run_id", "run_name", "path", "labels", "year_from", "utc_offset_s", "spans"),
        read_by=pl.lit(component.name),
        has_start=has_start,
    )


# The step that leads to each format from the one before. Formats 2 and 3 added only tables that
# are empty at first, or that reparsing fills.
STEPS: dict[int, Callable[[Transaction], None]] = {4: _to_format_4}
