"""Settle a task's result against the store. Only the holder of the lock can know who wins."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import polars as pl
import polars.selectors as cs

from bootlake.components import COMPONENTS
from bootlake.components.component import Component
from bootlake.facts import builds, committing, deriving, edits
from bootlake.ingest import copies, sources
from bootlake.ingest.copies import Copy, Events, Settlement
from bootlake.ingest.options import Options
from bootlake.ingest.summary import Failure, Tally
from bootlake.ingest.tasks import Staged
from bootlake.schema import COMPONENT_LOGS, COPIES, INPUTS, INTEGER, LEDGERS, PRUNED, RUNS, TEXT
from bootlake.store.transaction import Transaction

if TYPE_CHECKING:
    from bootlake.ingest.staging import StagedRuns

_WAITS = "a stored run of it cannot be changed until `bootlake store repair` has mended the store"
_TABLES_OF_RUNS = dict.fromkeys(
    table for each in COMPONENTS for table in (each.runs, COPIES, *each.event_tables)
)

run_id = pl.col("run_id")


def commit(
    transaction: Transaction,
    staged: Staged,
    with_pruned: Collection[str],
    tally: Tally,
    options: Options,
) -> set[str]:
    """Returns the live paths that must be read again, because the store lacks their events."""
    rows = _concerned_copies(transaction, staged)
    staged = _without_damage(transaction, staged, rows, tally)
    if options.force:
        _restore(transaction, staged)
    build_ids = builds.add_folders(transaction, staged.folders)

    settlement = Settlement(
        copies.from_rows(rows), edits.pruned(transaction, rows["run_id"]), options.skip
    )
    for reading in staged.readings:
        settlement.add(reading)
    links = settlement.drop_links()
    was_stored = {copy.run_id: copy for copy in copies.from_rows(rows.filter("is_stored"))}
    pruned = _pruned(transaction, staged, settlement, was_stored, with_pruned)
    chosen, better = settlement.choose(pruned)
    own = settlement.copies
    transaction.update(COPIES, rows, copies.to_rows(own))

    gone = was_stored.keys() - chosen.keys()
    held = _rows_of_runs(transaction, was_stored)
    for component in COMPONENTS:
        mine = [copy for copy in chosen.values() if copy.read_by == component.name]
        _write_runs(transaction, component, mine, staged.runs.get(component.name), was_stored)
    tally.add_files(sources.write(transaction, staged, settlement, links, pruned))
    deriving.remove_runs(transaction, gone)

    folder_ids = [folder.folder_id for folder in staged.folders]
    in_folders = transaction.lookup(COPIES, "folder_id", folder_ids, only=["run_id"])["run_id"]
    touched = {*chosen, *gone, *in_folders}
    tally.add_warnings(committing.refresh(transaction, touched, build_ids))
    outcomes = _outcomes(transaction, chosen, was_stored, held, force=options.force)
    tally.add_outcomes(outcomes)
    tally.add_builds(staged)
    tally.add_inputs(sources.write_inputs_of(transaction, staged, own))
    again = _forget(transaction, [*better, *_freed_logs(transaction, chosen.keys() - was_stored)])
    transaction.commit()
    return again


def _concerned_copies(transaction: Transaction, staged: Staged) -> pl.DataFrame:
    """All copies of the runs that have arrived, or that lay in the same place or bytes."""
    if not transaction.parts(COPIES) or not staged.readings:
        return COPIES.frame()
    arrived = [copy for reading in staged.readings for copy in reading.copies or ()]
    digests = [span.digest for copy in arrived for span in copy.spans]
    is_near = pl.any_horizontal(
        pl.col("live_path").is_in([reading.origin["live_path"] for reading in staged.readings]),
        pl.col("spans").list.eval(pl.element().struct["digest"].is_in(digests)).list.any(),
    )
    near = transaction.read(COPIES, is_near, run_id)["run_id"]
    return transaction.lookup(COPIES, "run_id", {*near, *(copy.run_id for copy in arrived)})


def _without_damage(
    transaction: Transaction, staged: Staged, rows: pl.DataFrame, tally: Tally
) -> Staged:
    """A damaged store takes new runs. Those that it has stay as they are until it is repaired."""
    arrived = [copy.run_id for reading in staged.readings for copy in reading.copies or ()]
    for table in (*_TABLES_OF_RUNS, *LEDGERS):
        transaction.candidates(table, table.key[0], [*arrived, *rows["run_id"]])  # checks them
    own = [part for table in _TABLES_OF_RUNS for part in transaction.parts(table)]
    if not any(map(transaction.is_damaged, own)):
        return staged
    stored = {each for table in _TABLES_OF_RUNS for each in transaction.ids(table)}
    waiting = {
        reading.input
        for reading in staged.readings
        if reading.continued or any(copy.run_id in stored for copy in reading.copies or ())
    }
    for path in sorted(waiting):
        tally.add_failure(Failure(path, _WAITS))
    tally.held_back.update(
        waiting, (row["path"] for row in staged.files if row["input"] in waiting)
    )
    return staged._replace(
        readings=[each for each in staged.readings if each.input not in waiting],
        files=[row for row in staged.files if row["input"] not in waiting],
        inputs=[row for row in staged.inputs if row["path"] not in waiting],
    )


def _restore(transaction: Transaction, staged: Staged) -> None:
    """What has arrived is no longer pruned, and neither is its build."""
    ids = {copy.run_id for reading in staged.readings for copy in reading.copies or ()}
    ids.update(transaction.lookup(PRUNED, "id", ids)["build_id"].drop_nulls())
    ids.update(filter(None, (folder.named_id for folder in staged.folders)))
    transaction.delete(PRUNED, "id", ids)


def _pruned(
    transaction: Transaction,
    staged: Staged,
    settlement: Settlement,
    was_stored: Collection[str],
    with_pruned: Collection[str],
) -> set[str]:
    """What the user has said of a run goes to those that have its lines now."""
    edits.pass_on(transaction, settlement.successors, kept=was_stored)
    if with_pruned:
        kept = {*was_stored, *(new for old, new in settlement.successors if old in was_stored)}
        readings = (reading for reading in staged.readings if reading.input in with_pruned)
        edits.prune(transaction, {copy.run_id for x in readings for copy in x.copies or ()} - kept)
    pruned = transaction.lookup(PRUNED, "id", [copy.run_id for copy in settlement.copies])
    if pruned.height and (runs := staged.runs.get(COMPONENTS[0].name)) and runs.facts.height:
        ends = runs.facts.select("ended_at", id=run_id)  # to know its cluster's logs by
        transaction.update(PRUNED, pruned, pruned.update(ends, "id"))
    return set(pruned["id"])


def _write_runs(
    transaction: Transaction,
    component: Component,
    chosen: Sequence[Copy],
    staged: "StagedRuns | None",
    was_stored: Collection[str],
) -> None:
    """Give these runs the events and the row of their chosen copies."""
    if not chosen and not staged:
        return
    key = component.id_column
    held = transaction.lookup(
        component.runs, key, [c.run_id for c in chosen if c.run_id in was_stored]
    )
    facts = _write_events(transaction, component, chosen, staged, held)
    own = pl.DataFrame(
        [
            (
                *(copy.run_id, copy.parsed, copy.path),
                copy.name if copy.number == 1 else f"{copy.name}#{copy.number}",
                *(copy.year_from, copy.utc_offset_s),
            )
            for copy in chosen
        ],
        {key: TEXT, "copy": INTEGER, "path": TEXT, component.name_column: TEXT}
        | {"year_from": TEXT, "utc_offset_s": INTEGER},
        orient="row",
    )
    rows = own.select(key).join(held, key, "left", maintain_order="left")
    if staged:
        said = [name for name in staged.copies.columns if name in held.columns and name != key]
        said_rows = own[key, "copy"].join(staged.copies, "copy")
        # A failed start with no time of its own does not get younger when its file is touched.
        is_guess = (pl.col("year_from") == "mtime") & pl.col(key).is_in(held[key].implode())
        rows = rows.update(said_rows.filter(~is_guess)[key, *said], key)
    rows = deriving.with_facts(rows.with_columns(own.drop("copy")), facts)
    transaction.update(component.runs, held, rows)


def _write_events(
    transaction: Transaction,
    component: Component,
    chosen: Sequence[Copy],
    staged: "StagedRuns | None",
    held: pl.DataFrame,
) -> pl.DataFrame:
    """Returns the facts of the runs whose events have changed."""
    key = component.id_column
    with_parts = set(staged.copies.filter("has_parts")["copy"]) if staged else set()
    as_staged, to_assemble = [], []
    for copy in chosen:
        places = {events[1:] for events in copy.events}
        parsed = copy.parsed
        if places != {(copy.run_id, parsed, copy.year, copy.utc_offset_s, 0)}:
            to_assemble.append(copy)
        elif parsed in with_parts:
            as_staged.append(copy.run_id)
        elif parsed is not None:
            to_assemble.append(copy)

    if staged:
        transaction.add(staged.parts, pl.Series(as_staged, dtype=TEXT))
    events = _assembled(transaction, component, to_assemble, staged, held)
    parts, facts = deriving.derived(component, transaction.stage, events)
    changed = {*as_staged, *(copy.run_id for copy in to_assemble)}.intersection(held[key])
    own = staged.parts if staged else []
    stored = [part for table in component.event_tables for part in transaction.parts(table)]
    deriving.remove_events(transaction, component, changed, among=set(stored) - set(own))
    if staged:
        is_kept = pl.col(key).is_in(as_staged)
        if as_staged:
            deriving.remove_events(transaction, component, staged.facts.filter(~is_kept)[key], own)
        else:
            transaction.drop(own)
        facts = pl.concat([facts, staged.facts.filter(is_kept)], how="diagonal")
        for path in staged.other_events:
            path.unlink()
    transaction.add(parts)
    return facts


def _assembled(
    transaction: Transaction,
    component: Component,
    chosen: Sequence[Copy],
    staged: "StagedRuns | None",
    held: pl.DataFrame,
) -> Iterator[pl.DataFrame]:
    """The events of these copies, from the store and the stage, in their years and zones."""
    key, time = component.id_column, pl.col(component.time_column)
    local = time + pl.duration(seconds="utc_offset_s")
    moved = local.dt.offset_by(pl.format("{}y", "years")) - pl.duration(seconds="new_offset_s")
    counts = Counter[str]()
    for step in _steps(chosen, component, held):
        for events in _events_in(transaction, component, step, staged):
            events = events.filter(pl.col("line_number") >= pl.col("first_line")).with_columns(
                cs.enum().cast(TEXT),
                pl.col("new_id").alias(key),
                pl.when(component.is_local_time)
                .then(moved)
                .otherwise(time)
                .alias(component.time_column),
            )
            before = pl.col(key).replace_strict(dict(counts), default=0, return_dtype=INTEGER)
            yield events.with_columns(seq=pl.int_range(1, pl.len() + 1).over(key) + before)
            counts.update(dict(events[key].value_counts().iter_rows()))


def _steps(chosen: Sequence[Copy], component: Component, held: pl.DataFrame) -> list[pl.DataFrame]:
    """The `Events` of each copy. A step has those that follow each other in one place."""
    # A stored log can have been moved into its cluster's year, and moves back.
    year = (pl.col("started_at") + pl.duration(seconds="utc_offset_s")).dt.year()
    lent = held.filter(component.runs is COMPONENT_LOGS, pl.col("year_from") != "log")
    year_of = dict(lent.select(component.id_column, year).iter_rows()) if chosen else {}
    rows = []
    for copy in chosen:
        for step, (is_stored, own) in enumerate(groupby(copy.events, lambda x: x.parsed is None)):
            for events in own:
                years = copy.year - ((is_stored and year_of.get(events.run_id)) or events.year)
                rows.append((*events, copy.run_id, years, copy.utc_offset_s, step))
    names = [*Events._fields, "new_id", "years", "new_offset_s", "step"]
    schema = {name: TEXT if name.endswith("_id") else INTEGER for name in names}
    steps = pl.DataFrame(rows, schema, orient="row").rename({"run_id": component.id_column})
    return steps.sort("step").partition_by("step") if rows else []


def _events_in(
    transaction: Transaction, component: Component, step: pl.DataFrame, staged: "StagedRuns | None"
) -> Iterator[pl.DataFrame]:
    """Each with the columns of its row in the step."""
    from bootlake.ingest.staging import read_back

    key, parsed = component.id_column, pl.col("parsed")
    own = staged.parts if staged else []
    in_parts = parsed.is_in(staged.copies.filter("has_parts")["copy"].implode() if staged else [])
    in_store = step.filter(parsed.is_null())
    stored = [x for x in transaction.holding(component.events, key, in_store[key]) if x not in own]
    in_stage = [part for part in own if part.table == component.events.name]
    for wanted, parts in ((in_store, stored), (step.filter(in_parts), in_stage)):
        for part in parts if wanted.height else ():
            for events in transaction.batches(component.events, part):
                yield events.join(wanted, [key, "source_id"], maintain_order="left")
    wanted = step.filter(~in_parts).rename({"parsed": "copy"}).drop(key)
    for path in staged.other_events if staged and wanted.height else ():
        yield read_back(path).join(wanted, ["copy", "source_id"], maintain_order="left")


def _rows_of_runs(transaction: Transaction, ids: Collection[str]) -> dict[str, tuple[object, ...]]:
    """How many events each has, and then what an ingest can correct."""
    columns = "event_count", "started_at", "utc_offset_s", "labels"
    return {
        row[0]: row[1:]
        for table in (RUNS, COMPONENT_LOGS)
        for row in transaction.lookup(
            table, table.key[0], ids, only=(table.key[0], *columns)
        ).rows()
    }


def _outcomes(
    transaction: Transaction,
    chosen: Mapping[str, Copy],
    was_stored: Mapping[str, Copy],
    held: Mapping[str, tuple[object, ...]],
    *,
    force: bool,
) -> dict[str, str]:
    outcomes = dict.fromkeys(chosen.keys() - held.keys(), "added")
    for key, row in _rows_of_runs(transaction, held).items():
        new, old = chosen[key], was_stored[key]
        # A copy from a file that has only moved replaces nothing that users see.
        digests = [[span.digest for span in each.spans] for each in (new, old)]
        has_other_bytes = new.path == old.path and digests[0] != digests[1]
        has_grown = (new.size, row[0]) != (old.size, held[key][0])
        if new.parsed is not None and (force or has_other_bytes or has_grown):
            outcomes[key] = "replaced"
        elif row[1:] != held[key][1:]:
            outcomes[key] = "corrected"
    return outcomes


def _freed_logs(transaction: Transaction, new_ids: Collection[str]) -> list[Copy]:
    """A log that went with a pruned cluster may be that of a server that has only now arrived."""
    logs = transaction.read(PRUNED, ~pl.col("is_meant") & pl.col("ended_at").is_not_null())
    if logs.is_empty():
        return []
    runs = transaction.lookup(RUNS, "run_id", new_ids).select(
        start=pl.col("started_at") - pl.duration(hours=1),
        end=pl.col("ended_at") + pl.duration(hours=1),
    )
    near = logs.join_where(
        runs, pl.col("started_at") <= pl.col("end"), pl.col("ended_at") >= pl.col("start")
    )
    transaction.delete(PRUNED, "id", near["id"])
    return copies.from_rows(transaction.lookup(COPIES, "run_id", near["id"]))


def _forget(transaction: Transaction, wanted: Sequence[Copy]) -> set[str]:
    """Have the files of these copies parsed when they are next found. Returns their live paths."""
    if not wanted:
        return set()
    is_wanted = pl.col("family").is_in([copy.family for copy in wanted])
    rows = transaction.lookup(COPIES, "run_id", transaction.read(COPIES, is_wanted)["run_id"])
    transaction.update(COPIES, rows, rows.with_columns(pl.when(~is_wanted).then("read_with")))
    transaction.delete(INPUTS, "path", {copy.path.partition("!/")[0] for copy in wanted})
    return {
        (copy.path if "!/" in copy.path else copy.live_path).partition("!/")[0] for copy in wanted
    }
