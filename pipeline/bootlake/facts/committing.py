"""Bring the facts up to date before a commit.

They follow from what the store holds, and never from the order in which it came. So it does no
harm to name more than has changed, and only rows that differ are written.
"""

from collections.abc import Collection, Iterable

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.components.rules import PARSER_VERSION
from bootlake.facts import (
    bootstraps,
    builds,
    clusters,
    deriving,
    edits,
    ends,
    logs,
    members,
    repeats,
)
from bootlake.schema import (
    BUILDS,
    CLUSTERS,
    COMPONENT_LOGS,
    MILESTONES,
    RUNS,
    SIDECARS,
    TEXT,
    make_id,
)
from bootlake.store.manifest import Part
from bootlake.store.transaction import Transaction

RULES = make_id("h", repr([PARSER_VERSION, *(each.rules for each in COMPONENTS)]))


def refresh(
    transaction: Transaction, ids: Collection[str], build_ids: Collection[str] = ()
) -> list[tuple[str, str]]:
    """After the runs and logs with these `ids` were added, changed or removed.

    `build_ids` are further builds whose rows may change. Returns warnings, by path.
    """
    ids = pl.Series(list(ids), dtype=TEXT)
    return _refresh(transaction, ids, transaction.replaced(RUNS, ids), build_ids)


def drop_all(transaction: Transaction) -> None:
    """The facts that `refresh_all` makes from nothing."""
    for table in (CLUSTERS, MILESTONES, *bootstraps.TABLES):
        transaction.drop(transaction.parts(table))


def refresh_all(transaction: Transaction) -> None:
    drop_all(transaction)
    ids = pl.concat([transaction.ids(RUNS), transaction.ids(COMPONENT_LOGS)])
    with_folder = transaction.read(SIDECARS, pl.lit(True), pl.col("build_id"))["build_id"]
    _refresh(transaction, ids, RUNS.frame(), {*transaction.ids(BUILDS), *with_folder.drop_nulls()})


def _refresh(
    transaction: Transaction, ids: pl.Series, before: pl.DataFrame, build_ids: Collection[str]
) -> list[tuple[str, str]]:
    stored = transaction.lookup(RUNS, "run_id", ids)
    labelled = builds.labelled(transaction, stored["run_id"].to_list())
    touched = stored.with_columns(labelled.drop("id"))
    old_and_new = pl.concat([before, stored, touched])
    build_ids = {*build_ids, *old_and_new["build_id"].drop_nulls()}
    if unwanted := edits.pruned(transaction, build_ids, pl.col("is_meant")):
        is_unwanted = pl.col("build_id").is_in(list(unwanted)).fill_null(False)
        edits.prune(transaction, touched.filter(is_unwanted)["run_id"].to_list(), is_meant=False)
        touched = touched.filter(~is_unwanted)
        stored = stored.join(touched, "run_id", "semi")

    every_run = transaction.read(RUNS, pl.lit(True), pl.col(members.COLUMNS))
    every_run = every_run.update(touched[members.COLUMNS], "run_id", include_nulls=True)
    every_run, cluster_ids = members.regrouped(transaction, every_run, old_and_new)

    own = every_run.filter(pl.col("cluster_id").is_in(cluster_ids.implode()))
    others = transaction.lookup(RUNS, "run_id", own.join(touched, "run_id", "anti")["run_id"])
    runs = pl.concat([touched, others]).update(own["run_id", "cluster_id"], "run_id")
    runs = clusters.with_failed_starts(runs)
    transaction.update(RUNS, pl.concat([stored, others]), runs)

    builds.refresh(transaction, build_ids)
    of_places = None
    if transaction.parts(COMPONENT_LOGS) or transaction.replaced(COMPONENT_LOGS, ids).height:
        placed = logs.refresh(transaction, ids, build_ids, cluster_ids, every_run)
        repeats.of_requests(transaction, placed["log_id"])
        of_places = bootstraps.concerned_logs(transaction, placed, cluster_ids, build_ids)
        with_steps = every_run.join(of_places, "build_id", "semi")
        more = {
            x for own in (placed, of_places, with_steps) for x in own["cluster_id"].drop_nulls()
        }
        more -= set(cluster_ids)
        if more:  # another log can show a milestone, or why a server ended
            runs = pl.concat([runs, transaction.lookup(RUNS, "cluster_id", more)])
            cluster_ids = pl.concat([cluster_ids, pl.Series(list(more))])
    ends.refresh(transaction, runs)
    clusters.refresh(transaction, cluster_ids, runs, of_places)
    return repeats.of_tails(transaction, old_and_new)


def outdated(parts: Iterable[Part], rules: str | None) -> list[Part]:
    """Those with events that were read by other `rules` than today's."""
    tables = {each.events.name for each in COMPONENTS}
    own = (part for part in parts if part.table in tables and part.rows)
    return [part for part in own if rules != RULES or part.parser_version != PARSER_VERSION]


def reparse(transaction: Transaction, old: Collection[Part], progress: deriving.Progress) -> None:
    """Read the events in these parts again, with today's rules, and make all facts anew."""
    sound = transaction.sound(old)
    for part in set(old) - set(sound):  # it may be restored from a backup
        transaction.describe(part._replace(parser_version=0))
    done, total, new = 0, sum(part.rows for part in sound), list[Part]()
    for component in COMPONENTS:
        key, runs = component.id_column, transaction.read(component.runs, component.is_own)
        facts = [pl.DataFrame(schema={key: TEXT})]
        for part in (each for each in sound if each.table == component.events.name):
            progress(min(done, total), total)
            events = deriving.stored_events(transaction, component, runs[key], [part])
            parts, own = deriving.derived(component, transaction.stage, events)
            new, done = [*new, *parts], done + part.rows
            facts.append(own)
        found = pl.concat(facts, how="diagonal")
        for table in component.derived:
            if found.height == runs.height:
                transaction.drop(transaction.parts(table))
            transaction.delete(table, key, found[key])
        if component.runs is COMPONENT_LOGS:  # its rows can lack what another log has too
            found = found.drop("started_at", "ended_at", strict=False)
        transaction.update(component.runs, runs, deriving.with_facts(runs, found))
    transaction.drop(sound)
    transaction.add(new)
    transaction.rules = RULES
    refresh_all(transaction)
    progress(total, total)
