"""Settle a task's result against the store. Only the holder of the lock can know who wins."""

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.components.component import Component
from bootlake.facts import builds, committing
from bootlake.ingest import (
    copies,
    damage,
    overlaps,
    phantoms,
    removal,
    runs,
    set_labels,
    sources,
)
from bootlake.ingest.evidence import with_best_evidence
from bootlake.ingest.options import Options
from bootlake.ingest.summary import Tally
from bootlake.ingest.tasks import Staged
from bootlake.ingest.upgrading import Earlier, Replacement
from bootlake.schema import COPIES
from bootlake.store.transaction import Transaction


def commit(
    transaction: Transaction,
    staged: Staged,
    earlier: Earlier | None,
    tally: Tally,
    options: Options,
) -> None:
    staged = damage.held_back(transaction, staged, tally)
    present = staged.files["run_ids"].explode().drop_nulls().unique()
    pruned, force = present.clear(), options.force
    if not force:
        pruned = transaction.lookup(COPIES, "run_id", present).filter("pruned")["run_id"]
    files = staged.files.filter("is_listed")
    touched, outdated, replacement = set(present), present.clear(), None
    if earlier:
        replacement = Replacement(transaction, staged.files, earlier, options.skip)
        removal.remove_runs(transaction, replacement.phantoms)
        touched.update(replacement.phantoms)
        outdated = replacement.outdated
    wanted = present.filter(~present.is_in(pruned.implode()))
    for component in _concerned(transaction, staged):
        settled = _settle(transaction, component, staged, wanted, outdated, tally, force=force)
        outgrown = phantoms.outgrown(transaction, settled, present)
        removal.remove_runs(transaction, outgrown)
        links = phantoms.links_to_rotated_files(transaction, component, settled, staged.inputs)
        removal.remove_runs(transaction, links, phantoms.SAME_AS_ROTATED)
        files = removal.without_runs(files, links, phantoms.SAME_AS_ROTATED)
        touched.update(outgrown, links)
    if replacement:
        pruned = pl.concat([pruned, _pass_on(transaction, replacement, force=force)])
    folder_ids, found_in = _settle_folders(transaction, staged, pruned, force=force)
    tally.add_builds(staged.builds)
    tally.add_labels(staged.labels)
    files = removal.without_runs(files, pruned, why=None)
    tally.add_files(sources.write_sources(transaction, files, staged.inputs))
    committing.refresh(transaction, touched, folder_ids, found_in)
    for component in COMPONENTS:
        tally.add_warnings(overlaps.count_once(transaction, component, touched))
    sources.write_inputs(transaction, staged.inputs)
    tally.add_inputs(staged.inputs)
    transaction.commit()


def _pass_on(transaction: Transaction, replacement: Replacement, *, force: bool) -> pl.Series:
    """Give new runs the labels and the fate of those that they replace. Returns the pruned."""
    for run_id, key, value in replacement.inherited_labels():
        set_labels.on_runs(transaction, [run_id], {key: value})
    pruned = pl.Series(dtype=pl.String) if force else replacement.heirs_of_pruned()
    removal.prune_runs(transaction, pruned)
    return pruned


def _concerned(transaction: Transaction, staged: Staged) -> list[Component]:
    """Files that were not parsed, or were rotated, can bear on the stored runs of any component."""
    if (staged.files["is_known"] | staged.files["is_rotated"]).any():
        return [
            each for each in COMPONENTS if each.name in staged.runs or transaction.parts(each.runs)
        ]
    return [each for each in COMPONENTS if each.name in staged.runs]


def _settle(
    transaction: Transaction,
    component: Component,
    staged: Staged,
    wanted: pl.Series,
    outdated: pl.Series,
    tally: Tally,
    *,
    force: bool,
) -> pl.DataFrame:
    """Store the best copy of each of a component's runs. Returns their rows."""
    held = copies.stored(transaction, component, wanted)
    rivals = copies.rivals(staged, component, held)
    rivals = rivals.filter(pl.col("run_id").is_in(wanted.implode()))
    winners = copies.winners(rivals, outdated, force=force)
    settled = with_best_evidence(winners, rivals, staged.labels, tally.labelled_paths)
    if own := staged.runs.get(component.name):
        facts = runs.swap_events(transaction, component, own, winners, held)
        settled = runs.with_facts(settled, facts)
    facts = runs.correct_events(transaction, component, winners, settled)
    settled = runs.with_facts(settled, facts)
    tally.add_outcomes(runs.write_rows(transaction, component, settled, held, force=force))
    return settled


def _settle_folders(
    transaction: Transaction, staged: Staged, pruned: pl.Series, *, force: bool
) -> tuple[set[str], dict[str, str]]:
    """Returns the builds whose folders were read, and the build of each run found in one."""
    ids = builds.add_folders(transaction, staged.builds.folders, force=force)
    found_in = {
        run_id: ids[folder]
        for path, own in staged.files.drop_nulls("run_ids")["path", "run_ids"].iter_rows()
        if (folder := staged.builds.folder_of.get(path)) in ids
        for run_id in own
    }
    builds.mark_pruned(transaction, {found_in[run_id] for run_id in pruned if run_id in found_in})
    return set(ids.values()), found_in
