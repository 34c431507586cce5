"""Give the runs of one component the events and the row of their chosen copies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

import polars as pl
import polars.selectors as cs

from bootlake.components import clocks
from bootlake.components.component import Component
from bootlake.facts import deriving
from bootlake.ingest.copies import Copy, Events
from bootlake.ingest.tasks import StagedRuns, read_back
from bootlake.schema import COMPONENT_LOGS, INTEGER, TEXT, frame_of
from bootlake.store.parts import batches
from bootlake.store.transaction import Transaction


def write(
    transaction: Transaction, component: Component, chosen: Sequence[Copy], staged: StagedRuns
) -> None:
    key, name = component.id_column, component.name_column
    columns = {"run_id": TEXT, "parsed": INTEGER, "path": TEXT, "run_name": TEXT}
    own = frame_of(chosen, columns | {"year_from": TEXT, "utc_offset_s": INTEGER}, getattr)
    own = own.rename({"run_id": key, "parsed": "copy", "run_name": name})
    held = transaction.lookup(component.runs, key, own[key])
    facts = _write_events(transaction, component, chosen, staged, held)

    # A failed start with no time of its own does not get younger when its file is touched.
    is_guess = (pl.col("year_from") == "mtime") & pl.col(key).is_in(held[key].implode())
    said = staged.copies.select("copy", *(set(staged.copies.columns) & set(held.columns) - {key}))
    rows = own.select(key).join(held, key, "left", maintain_order="left")
    rows = rows.update(own.filter(~is_guess)[key, "copy"].join(said, "copy").drop("copy"), key)
    rows = deriving.with_facts(rows.with_columns(own.drop("copy")), facts)
    transaction.update(component.runs, held, rows)


def _write_events(
    transaction: Transaction,
    component: Component,
    chosen: Sequence[Copy],
    staged: StagedRuns,
    held: pl.DataFrame,
) -> pl.DataFrame:
    """Most lie in the staged parts as they should. Returns the facts of the runs that change."""
    key, with_parts = component.id_column, set(staged.copies.filter("has_parts")["copy"])
    ready, to_assemble = [], []
    for copy in chosen:
        places = {events[1:] for events in copy.events}
        is_whole = places == {(copy.run_id, copy.parsed, copy.year, copy.utc_offset_s, 0)}
        if is_whole and copy.parsed in with_parts:
            ready.append(copy.run_id)
        elif not is_whole or copy.parsed is not None:
            to_assemble.append(copy)

    steps = _steps(to_assemble, component, held)
    events = _assembled(transaction, component, steps, staged)
    parts, facts = deriving.derived(component, transaction.stage, events)
    changed = {*ready, *(copy.run_id for copy in to_assemble)}.intersection(held[key])
    deriving.remove_events(transaction, component, changed)
    transaction.add(staged.parts, pl.Series(ready, dtype=TEXT))
    if ready:
        others = set(staged.facts[key]).difference(ready)
        deriving.remove_events(transaction, component, others, among=staged.parts)
        facts = pl.concat([facts, staged.facts.filter(pl.col(key).is_in(ready))], how="diagonal")
    else:
        transaction.drop(staged.parts)
    transaction.add(parts)
    for path in staged.other_events:
        path.unlink()
    return facts


def _steps(chosen: Sequence[Copy], component: Component, held: pl.DataFrame) -> list[pl.DataFrame]:
    """The `Events` of each copy. A step has those that follow each other in one place."""
    if not chosen:
        return []
    # A stored log can have been moved into its cluster's year, and moves back.
    year = clocks.local("started_at").dt.year()
    lent = held.filter(component.runs is COMPONENT_LOGS, pl.col("year_from") != "log")
    stored_years, rows = dict(lent.select(component.id_column, year).iter_rows()), []
    for copy in chosen:
        for step, (is_stored, own) in enumerate(groupby(copy.events, lambda x: x.parsed is None)):
            for events in own:
                old = stored_years.get(events.run_id, events.year) if is_stored else events.year
                rows.append((*events, copy.run_id, copy.year - old, copy.utc_offset_s, step))
    names = [*Events._fields, "new_id", "years", "new_offset_s", "step"]
    schema = {name: TEXT if name.endswith("_id") else INTEGER for name in names}
    steps = pl.DataFrame(rows, schema, orient="row").rename({"run_id": component.id_column})
    return steps.sort("step").partition_by("step")


def _assembled(
    transaction: Transaction, component: Component, steps: list[pl.DataFrame], staged: StagedRuns
) -> Iterator[pl.DataFrame]:
    """The events of these steps, numbered anew, and in the years and zones of their runs."""
    key, time = component.id_column, pl.col(component.time_column)
    local = clocks.local(component.time_column)
    moved = local.dt.offset_by(pl.format("{}y", "years")) - pl.duration(seconds="new_offset_s")
    time = pl.when(component.is_local_time).then(moved).otherwise(time).alias(component.time_column)
    counts = Counter[str]()
    for step in steps:
        for events in _events_of(transaction, component, step, staged):
            events = events.filter(pl.col("line_number") >= pl.col("first_line"))
            events = events.with_columns(cs.enum().cast(TEXT), pl.col("new_id").alias(key), time)
            before = pl.col(key).replace_strict(dict(counts), default=0, return_dtype=INTEGER)
            yield events.with_columns(seq=pl.int_range(1, pl.len() + 1).over(key) + before)
            counts.update(dict(events[key].value_counts().iter_rows()))


def _events_of(
    transaction: Transaction, component: Component, step: pl.DataFrame, staged: StagedRuns
) -> Iterator[pl.DataFrame]:
    """From the store and from the stage, each with the columns of its row in the step."""
    key, table, parsed = component.id_column, component.events, pl.col("parsed")
    has_parts = parsed.is_in(staged.copies.filter("has_parts")["copy"].implode())
    stored, in_parts = step.filter(parsed.is_null()), step.filter(has_parts)
    for events in deriving.stored_events(transaction, component, stored[key].to_list()):
        yield events.join(stored, [key, "source_id"], maintain_order="left")
    for part in (each for each in staged.parts if each.table == table.name and in_parts.height):
        for events in batches(transaction.stage / part.name, table):
            yield events.join(in_parts, [key, "source_id"], maintain_order="left")
    others = step.filter(~has_parts).rename({"parsed": "copy"}).drop(key)
    for path in staged.other_events if others.height else ():
        yield read_back(path).join(others, ["copy", "source_id"], maintain_order="left")
