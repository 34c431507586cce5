"""Put the winning copies of one component's runs into the store."""

import polars as pl

from bootlake.components.component import Component
from bootlake.ingest import rebuilding, removal
from bootlake.ingest.copies import CONTENT, is_parsed, is_stored
from bootlake.ingest.summary import OUTCOME
from bootlake.ingest.tasks import StagedRuns
from bootlake.schema import COPIES
from bootlake.store.transaction import Transaction

_CORRECTABLE = ("year", "utc_offset_s", "labels")
_TIMES = ("started_at", "ended_at", "run_date")


def swap_events(
    transaction: Transaction,
    component: Component,
    staged: StagedRuns,
    winners: pl.DataFrame,
    held: pl.DataFrame,
) -> pl.DataFrame:
    """Put the staged events of the winners in the place of the held ones. Returns their facts."""
    parsed = winners.filter(is_parsed)
    removal.remove_events(transaction, component, parsed.join(held, "run_id", "semi")["run_id"])
    in_parts = parsed.filter("has_parts")
    transaction.add(staged.parts, in_parts["run_id"])
    if in_parts.is_empty():
        transaction.drop(staged.parts)
    else:
        losers = staged.facts.join(in_parts, "run_id", "anti")["run_id"]
        removal.remove_events(transaction, component, losers, among=staged.parts)
    facts = [staged.facts.join(in_parts, "run_id", "semi")]
    if len(others := parsed.filter(~pl.col("has_parts"))["copy"]):
        is_winner = pl.col("copy").is_in(others.implode())
        events = (frame.filter(is_winner) for frame in staged.other_events.drain())
        facts.append(rebuilding.add_events(transaction, component, events))
    staged.other_events.clear()
    return pl.concat(facts)


def correct_events(
    transaction: Transaction, component: Component, winners: pl.DataFrame, runs: pl.DataFrame
) -> pl.DataFrame:
    """Bring the winners' events in line with their `runs`. Returns the facts of those changed."""
    corrections = pl.DataFrame(
        {
            "run_id": winners["run_id"],
            "years": runs["year"] - winners["year"],
            "old_offset_s": winners["utc_offset_s"],
            "new_offset_s": runs["utc_offset_s"],
        }
    ).hstack(
        # The events of a file with known bytes are the stored ones, which name another file.
        winners.select(
            new_source_id=pl.when(~is_stored & ~is_parsed).then(pl.col("source_ids").list.first())
        )
    )
    corrections = corrections.filter(
        (pl.col("years") != 0)
        | (pl.col("old_offset_s") != pl.col("new_offset_s"))
        | pl.col("new_source_id").is_not_null()
    )
    if corrections.is_empty():
        return corrections.select("run_id")
    return rebuilding.correct(transaction, component, corrections)


def with_facts(runs: pl.DataFrame, facts: pl.DataFrame, on: str = "run_id") -> pl.DataFrame:
    """A run whose events have no time keeps the one that its parser has given it."""
    if facts.is_empty():
        return runs
    times = facts.select(on, *(name for name in _TIMES if name in facts.columns))
    return runs.update(facts.drop(_TIMES, strict=False), on, include_nulls=True).update(times, on)


def write_rows(
    transaction: Transaction,
    component: Component,
    runs: pl.DataFrame,
    held: pl.DataFrame,
    *,
    force: bool,
) -> pl.DataFrame:
    """Write the rows of the `runs` that have changed. Returns each `run_id` with its `outcome`."""

    def differs(*columns: str) -> pl.Expr:
        return pl.any_horizontal(pl.col(c).ne_missing(pl.col(f"{c}_held")) for c in columns)

    runs = runs.with_columns(pruned=False).join(
        held.select("run_id", pl.exclude("run_id").name.suffix("_held")),
        "run_id",
        "left",
        maintain_order="left",
    )
    # What `facts/` has given a run stays until that has looked at it again.
    given = (column.name for column in component.runs.columns if column.since_format > 1)
    runs = runs.with_columns(pl.col(f"{name}_held").alias(name) for name in given)
    changed = runs.filter(is_parsed | differs(*set(held.columns) - {"run_id"}))
    own_rows = changed.rename({shared: own for own, shared in component.shared_names.items()})
    transaction.upsert(component.runs, own_rows)
    transaction.upsert(COPIES, changed)
    # A copy that is no better, from a file that has only moved, replaces nothing that users see.
    sizes = {"event_count"}.intersection(held.columns)
    has_other_bytes = ~differs("path") & differs("source_ids")
    is_replaced = is_parsed & (differs(*CONTENT, *sizes) | has_other_bytes | force)
    outcome = (
        pl.when(pl.col("path_held").is_null())
        .then(pl.lit("added"))
        .when(is_replaced)
        .then(pl.lit("replaced"))
        .when(differs(*_CORRECTABLE))
        .then(pl.lit("corrected"))
        .otherwise(pl.lit("unchanged"))
    )
    return runs.select("run_id", outcome=outcome.cast(OUTCOME))
