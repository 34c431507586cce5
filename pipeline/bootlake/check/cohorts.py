"""A cohort's history, as the views in `queries/model/check.sql` give it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import ArrayLike

from bootlake.check.chain import (
    END,
    LEAST_OF_A_STEP_S,
    STEP,
    Bootstraps,
    Chain,
    Columns,
    Expectation,
    Phase,
    is_of_nodes,
)
from bootlake.check.phases import Phases
from bootlake.check.rises import Cases
from bootlake.check.statistics import Flags, Floats
from bootlake.components import NODE_FAMILIES
from bootlake.config import Config, Job
from bootlake.query.session import Session
from bootlake.schema import Row

_PERIODS = "recent", "baseline"
# No rule reads these in a row.
_ONLY_COLUMNS = (
    *("cohort", "day_number", "is_old", "minor_version", "has_failed"),
    *("logged_s", "whole_s", "hidden_s", "node_families"),
)


@dataclass
class Cohort:
    config: Config
    is_gate: bool = False
    cases: list[Row] = field(default_factory=list)  # its clusters, as far as `check` looks back
    columns: Columns = field(default_factory=dict)  # as in `Bootstraps`
    reached: dict[str, Floats] = field(default_factory=dict)  # likewise
    unobserved: dict[str, Flags] = field(default_factory=dict)  # likewise
    chain: Chain = field(default_factory=Chain)
    expected: Mapping[str, Expectation] = field(default_factory=dict)
    other_times: dict[str, Floats] = field(default_factory=dict)  # as in `Bootstraps`
    # Only the findings need the rest, and the times of steps.
    usual_steps: dict[Phase, Row] = field(default_factory=dict)  # rows of `_case_steps`
    runs: dict[str, Row] = field(default_factory=dict)  # by period
    every_build: list[Row] = field(default_factory=list)
    silence: Row | None = None
    messages: list[Row] = field(default_factory=list)
    acknowledged_slowdowns: list[Row] = field(default_factory=list)  # on earlier nights
    last_judged_to: datetime | None = None  # the end of its last night of `nightly`

    @cached_property
    def job(self) -> str | None:
        """None if it has several, or none."""
        jobs = {row["job"] for row in self.cases or self.every_build}
        return jobs.pop() if len(jobs) == 1 else None

    @cached_property
    def settings(self) -> Job:
        return self.config.of_job(self.job)

    @cached_property
    def history(self) -> list[Row]:
        """The clusters that count. Of the builds that tested one change, only the last does."""
        return [row for row in self.cases if row["counts"]]

    @cached_property
    def bootstraps(self) -> Bootstraps:
        return self._every.having("is_bootstrap")

    @cached_property
    def whole_bootstraps(self) -> Bootstraps:
        """Those that count, and were not cut short. Only they can be said to lack a milestone."""
        return self.bootstraps.having("counts").having("can_lack")

    @cached_property
    def _every(self) -> Bootstraps:
        places = np.array([row["place"] for row in self.cases], np.int64)
        return Bootstraps(places, self.columns, self.reached, self.unobserved, self.other_times)

    @cached_property
    def bootstraps_by_job(self) -> dict[str | None, list[Row]]:
        """Those that count."""
        found: dict[str | None, list[Row]] = {}
        for row in self.history:
            if row["is_bootstrap"]:
                found.setdefault(row["job"], []).append(row)
        return found

    @cached_property
    def phases(self) -> Phases:
        return Phases(self._every.having("counts"), self.chain, self.is_gate)

    @cached_property
    def steps(self) -> Phases:
        """Each step is judged as if it were a phase beside the chain."""
        return Phases(self.phases.clusters, Chain(sides=list(self.usual_steps)), self.is_gate)

    def phases_with(self, phase: Phase) -> Phases:
        return self.steps if phase.is_step else self.phases

    def phase_named(self, subject: str) -> Phase:
        """That of a finding `slower`."""
        start, arrow, end = subject.partition(" -> ")
        is_step = STEP + subject in self.other_times or not arrow
        return Phase("start", STEP + subject) if is_step else Phase(start, end)

    @cached_property
    def ends_of_total(self) -> Sequence[str]:
        """A cluster's total time lasts to the latest of these."""
        return [self.settings.done] if self.settings.done else self.chain.usual_ends

    @cached_property
    def last_ends(self) -> Sequence[str]:
        """The chain's end, and those that usually come later. Lacking one, a cluster is unfinished.

        It has no total time then, since the one that it lacks could have come last.
        """
        if self.settings.done or not self.chain.phases:
            return self.ends_of_total
        return self.ends_of_total[self.ends_of_total.index(self.chain.phases[-1].end) :]

    @property
    def total(self) -> Phase | None:
        return Phase("start", END) if self.ends_of_total else None

    def usual_s(self, phase: Phase | None) -> float | None:
        """The one usual time that every output gives."""
        seconds = self.phases_with(phase).usual(phase).median_s(phase) if phase else None
        return seconds and round(seconds, 6)

    def phase_to(self, milestone: str) -> Phase:
        """Its own phase, else that from the last milestone of the chain that comes before it."""
        if own := next((phase for phase in self.phases.all if phase.end == milestone), None):
            return own
        medians = self.phases.usual(Phase("start", milestone)).medians
        ends = (phase.end for phase in reversed(self.chain.phases))
        earlier = (end for end in ends if medians.get(end, np.inf) < medians.get(milestone, 0))
        return Phase(next(earlier, "start"), milestone)

    @cached_property
    def clusters(self) -> Cases:
        return Cases.of(self.history, is_gate=self.is_gate)

    @cached_property
    def survivals(self) -> Cases:
        """The clusters that show whether servers crash. One that was cut short may yet have."""
        ids = {row["id"] for row in self.history if row["is_bootstrap"] and not row["can_lack"]}
        return self.clusters.without(ids - self.crashed) if ids else self.clusters

    @cached_property
    def builds(self) -> Cases:
        return Cases.of(row for row in self.every_build if row["counts"])

    @cached_property
    def recent_builds(self) -> list[Row]:
        return [row for row in self.every_build if row["period"] == "recent"]

    @cached_property
    def crashed(self) -> set[str]:
        return {row["id"] for row in self.history if row["fatal_run_id"]}

    @cached_property
    def failed_build_ids(self) -> set[str]:
        return {row["id"] for row in self.every_build if row["outcome"] == "failed"}

    @property
    def is_retired(self) -> bool:
        return bool(self.silence and self.silence["is_retired"] and not self.recent_builds)

    def without(self, cluster_ids: Set[str]) -> "Cohort":
        """As if these clusters and their builds had never been."""
        build_ids = {row["build_id"] for row in self.history if row["id"] in cluster_ids}
        return replace(
            self,
            cases=[row for row in self.cases if row["id"] not in cluster_ids],
            every_build=[row for row in self.every_build if row["id"] not in build_ids],
        )


def with_clusters(session: Session) -> dict[str, Cohort]:
    """By name. That of the runs with none of the labels is ''."""
    is_gate = bool(session.selection.gated_cohorts)
    cases = session.frame("FROM _cases")
    rows, columns = rows_and_columns(cases)
    found, start = {}, 0
    for name, count in cases.group_by("cohort", maintain_order=True).len().iter_rows():
        own, start = slice(start, start + count), start + count
        own_columns = {key: values[own] for key, values in columns.items()}
        found[name] = Cohort(session.config, is_gate, rows[own], own_columns)
    reached = session.frame("FROM _case_times")
    for name, milestone, places, times in zip(*reached, strict=True):
        found[name].reached[milestone] = _by_place(found[name], places.to_numpy(), times.to_numpy())
    for cohort in found.values():
        cohort.unobserved = _unobserved(cohort)
    return found


def rows_and_columns(cases: pl.DataFrame) -> tuple[list[Row], Columns]:
    rows = cases.drop(_ONLY_COLUMNS).to_dicts()
    arrays = cases.select(
        cs.numeric(),
        cs.boolean().fill_null(value=False),
        *(pl.col("period").eq_missing(each).alias(f"is_{each}") for each in _PERIODS),
        *(
            pl.col("node_families").list.contains(each).fill_null(value=False).alias(f"has_{each}")
            for each in NODE_FAMILIES
        ),
    )
    return rows, {each.name: each.to_numpy() for each in arrays} | {"row": np.array(rows, object)}


def _unobserved(cohort: Cohort) -> dict[str, Flags]:
    untimed = defaultdict[str, Flags](lambda: np.zeros(len(cohort.cases), bool))
    for row in cohort.cases:
        for name in row["untimed_milestones"] or ():
            if name in cohort.reached or name in NODE_FAMILIES:
                untimed[name][row["place"]] = True
    found = {}
    for name in filter(is_of_nodes, cohort.reached):
        is_lacking = np.isnan(cohort.reached[name])
        found[name] = untimed[name] | (untimed[name.partition(":")[0]] & is_lacking)
    for family in NODE_FAMILIES:
        found[family] = ~cohort.columns[f"has_{family}"] | found.get(family, False)
    return found


def _by_place(cohort: Cohort, places: ArrayLike, times: ArrayLike) -> Floats:
    own = np.full(len(cohort.cases), np.nan)
    own[np.asarray(places)] = times
    return own


def add_the_rest(session: Session, found: dict[str, Cohort]) -> None:
    """What only the findings need. It can add cohorts that have builds, and no cluster."""

    def rows(view: str) -> list[tuple[Cohort, Row]]:
        return [
            (found.setdefault(row["cohort"], Cohort(session.config)), row)
            for row in session.frame(f"FROM {view}").to_dicts()
        ]

    labels = dict(session.frame("FROM _case_labels").iter_rows())
    for cohort in found.values():
        for row in cohort.cases:
            row["labels"] = labels[row["id"]]
    is_gate = bool(session.selection.gated_cohorts)
    for cohort, row in rows(f"_case_steps({LEAST_OF_A_STEP_S}, {1 if is_gate else 3})"):
        phase = Phase("start", STEP + row["subject"])
        places = row.pop("places")
        cohort.other_times[phase.end] = _by_place(cohort, places, row.pop("times"))
        row["starts"] = _by_place(cohort, places, np.array(row["starts"], float))
        cohort.usual_steps[phase] = row
    for cohort, row in rows("_periods"):
        cohort.runs[row["period"]] = row
    messages: dict[tuple[str, str], Row] = {}  # those that differ only in a secret are one
    for cohort, row in rows("_later_messages"):
        if (first := messages.setdefault((row["cohort"], row["subject"]), row)) is row:
            cohort.messages.append(row)
        else:
            first["first_night"] = min(first["first_night"], row["first_night"])
            first["prints"] += row["prints"]
    if not session.selection.gated_cohorts:
        for cohort, row in rows("_build_cases"):
            cohort.every_build.append(row)
        for cohort, row in rows("_silences"):
            cohort.silence = row
        for row in session.frame("FROM _last_nights").to_dicts():
            if row["cohort"] in found:
                found[row["cohort"]].last_judged_to = row["judged_to"]
    if session.config.acknowledged:
        for row in session.frame("FROM _acknowledged_slowdowns").to_dicts():
            if row["cohort"] in found:
                found[row["cohort"]].acknowledged_slowdowns.append(row)
