"""Settle a task's result against the store. Only the holder of the lock can know who wins."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.facts import builds, committing, deriving, edits
from bootlake.ingest import copies, runs, sources
from bootlake.ingest.copies import Copy, Settlement
from bootlake.ingest.options import Options
from bootlake.ingest.summary import Failure, Tally
from bootlake.ingest.tasks import NOTHING, Staged
from bootlake.schema import COMPONENT_LOGS, COPIES, INPUTS, LEDGERS, LOG_LETTER, PRUNED, RUNS
from bootlake.store.transaction import Transaction

_SILENCE = timedelta(hours=1)  # between a server's log and another of its cluster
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
    _restore(transaction, staged, rows, force=options.force)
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
        if mine or component.name in staged.runs:
            runs.write(transaction, component, mine, staged.runs.get(component.name, NOTHING))
    tally.add_files(sources.write(transaction, staged, settlement, links, pruned))
    deriving.remove_runs(transaction, gone)

    touched = {*chosen, *gone, *builds.runs_in(transaction, staged.folders)}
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
    arrived = staged.arrived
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
    ids = [*(copy.run_id for copy in staged.arrived), *rows["run_id"]]
    for table in (*_TABLES_OF_RUNS, *LEDGERS):
        transaction.candidates(table, table.key[0], ids)  # checks them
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


def _restore(transaction: Transaction, staged: Staged, rows: pl.DataFrame, *, force: bool) -> None:
    """What went only with its build or cluster may now be of another. Force restores the rest."""
    if not transaction.parts(PRUNED):
        return
    families = {key for x in staged.readings for key in (x.origin["family"], *x.continued)}
    again = rows.filter(pl.col("family").is_in(list(families)))["run_id"]
    ids = edits.pruned(transaction, again.to_list(), ~pl.col("is_meant"))
    if force:
        ids.update(copy.run_id for copy in staged.arrived)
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
    if pruned.height and (facts := staged.runs.get(COMPONENTS[0].name, NOTHING).facts).height:
        ends = facts.select("ended_at", id=run_id)  # to know its cluster's logs by
        transaction.update(PRUNED, pruned, pruned.update(ends, "id"))
    return set(pruned["id"])


def _rows_of_runs(transaction: Transaction, ids: Collection[str]) -> dict[str, tuple[object, ...]]:
    """How many events each has, and then what an ingest can correct."""
    columns = "event_count", "started_at", "utc_offset_s", "labels"
    own = (
        transaction.lookup(t, t.key[0], ids, only=(*t.key, *columns))
        for t in (RUNS, COMPONENT_LOGS)
    )
    return {row[0]: row[1:] for rows in own for row in rows.iter_rows()}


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
    logs = transaction.read(PRUNED, ~pl.col("is_meant") & pl.col("id").str.starts_with(LOG_LETTER))
    if logs.is_empty():
        return []
    new = transaction.lookup(RUNS, "run_id", new_ids).select(
        start=pl.col("started_at") - _SILENCE, end=pl.col("ended_at") + _SILENCE
    )
    times = pl.col("started_at") <= pl.col("end"), pl.col("ended_at") >= pl.col("start")
    near = logs.join_where(new, *times)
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
