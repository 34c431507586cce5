"""What the rules of `check` need to know of each cohort. Each query answers for all at once."""

from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from bootlake.check.cases import Cases
from bootlake.config import Config
from bootlake.query import catalogue
from bootlake.query.session import Session
from bootlake.schema import Row


@dataclass
class Cohort:
    """Its rows of the queries in `queries/check/`."""

    is_gate: bool
    runs: dict[str, Row] = field(default_factory=dict)  # by period
    history: list[Row] = field(default_factory=list)  # its clusters, as far as `check` looks back
    every_build: list[Row] = field(default_factory=list)
    silence: Row | None = None
    milestones: list[Row] = field(default_factory=list)
    passages: pl.DataFrame | None = None
    messages: list[Row] = field(default_factory=list)
    budgets: list[Row] = field(default_factory=list)
    unreached_done: str | None = None  # the setting `done`, if no recent cluster got there

    @cached_property
    def clusters(self) -> Cases:
        return Cases.of(self.history, is_gate=self.is_gate)

    @cached_property
    def builds(self) -> Cases:
        return Cases.of(row for row in self.every_build if row["counts"])

    @cached_property
    def crashed(self) -> set[str]:
        return {row["id"] for row in self.history if row["fatal_run_id"]}

    @cached_property
    def failed_build_ids(self) -> set[str]:
        return {row["id"] for row in self.every_build if row["has_failed"]}

    @property
    def is_retired(self) -> bool:
        return bool(self.silence and self.silence["is_retired"])

    def without(self, cluster_ids: Set[str]) -> "Cohort":
        """As if these clusters and their builds had never been."""
        build_ids = {row["build_id"] for row in self.history if row["id"] in cluster_ids}
        return replace(
            self,
            history=[row for row in self.history if row["id"] not in cluster_ids],
            every_build=[row for row in self.every_build if row["id"] not in build_ids],
        )


def cohorts(session: Session, config: Config) -> dict[str, Cohort]:
    """By name. That of the runs with none of the labels is ''. At a gate, only those on trial."""

    def frame(name: str, **given: object) -> pl.DataFrame:
        return session.run(catalogue.shipped("check")[name], given)

    gated = set(session.selection.gated_runs.values())
    found: defaultdict[str, Cohort] = defaultdict(lambda: Cohort(is_gate=bool(gated)))
    for row in frame("periods").to_dicts():
        found[row["cohort"]].runs[row["period"]] = row
    for row in frame("clusters").to_dicts():
        found[row["cohort"]].history.append(row)
    for row in frame("reach").to_dicts():
        found[row["cohort"]].milestones.append(row)
    for (name,), passages in frame("durations").partition_by("cohort", as_dict=True).items():
        found[name].passages = passages
    for row in frame("messages").to_dicts():
        found[row["cohort"]].messages.append(row)
    if budgets := _budgets(config):
        jobs, milestones, limits = map(list, zip(*budgets, strict=True))
        for row in frame("budgets", jobs=jobs, milestones=milestones, limits_s=limits).to_dicts():
            found[row["cohort"]].budgets.append(row)
    if config.done or any(job.done for job in config.jobs.values()):
        for row in frame("unfinished").to_dicts():
            found[row["cohort"]].unreached_done = row["done"]
    if gated:
        return {name: found[name] for name in sorted(gated)}
    for row in frame("builds").to_dicts():
        found[row["cohort"]].every_build.append(row)
    for row in frame("silences").to_dicts():
        found[row["cohort"]].silence = row
    return dict(sorted(found.items()))


def _budgets(config: Config) -> list[tuple[str | None, str, float]]:
    by_job = [(None, config.budgets), *((name, job.budgets) for name, job in config.jobs.items())]
    return [
        (job, milestone, float(limit))
        for job, budgets in by_job
        for milestone, limit in budgets.items()
    ]
