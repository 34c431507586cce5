"""What the rules of `check` need to know of each cohort. Each query answers for all at once."""

from collections import defaultdict
from dataclasses import dataclass, field

from bootlake.config import Config
from bootlake.query import catalogue
from bootlake.query.session import Session
from bootlake.schema import Row


@dataclass
class Cohort:
    """Its rows of the queries in `queries/check/`."""

    runs: dict[str, Row] = field(default_factory=dict)  # by period
    builds: dict[str, Row] = field(default_factory=dict)  # likewise
    silence: Row | None = None
    milestones: list[Row] = field(default_factory=list)
    phases: list[Row] = field(default_factory=list)
    messages: list[Row] = field(default_factory=list)
    budgets: list[Row] = field(default_factory=list)

    @property
    def least_bad_count(self) -> int:
        """Of recent clusters. One bad change is its author's business, and no finding."""
        return 1 + int(self.runs["recent"]["most_of_one_change"])


def cohorts(session: Session, config: Config) -> dict[str, Cohort]:
    """By name. That of the runs with none of the labels is ''."""

    def rows(name: str, **given: object) -> list[Row]:
        return session.run(catalogue.shipped("check")[name], given).to_dicts()

    found: defaultdict[str, Cohort] = defaultdict(Cohort)
    for row in rows("cohorts"):
        found[row["cohort"]].runs[row["period"]] = row
    for row in rows("builds"):
        found[row["cohort"]].builds[row["period"]] = row
    for row in rows("silences", recent_end=session.selection.recent_end):
        found[row["cohort"]].silence = row
    for row in rows("reach"):
        found[row["cohort"]].milestones.append(row)
    for row in rows("durations"):
        found[row["cohort"]].phases.append(row)
    for row in rows("messages"):
        found[row["cohort"]].messages.append(row)
    if budgets := _budgets(config):
        jobs, milestones, limits = map(list, zip(*budgets, strict=True))
        for row in rows("budgets", jobs=jobs, milestones=milestones, limits_s=limits):
            found[row["cohort"]].budgets.append(row)
    return dict(sorted(found.items()))


def _budgets(config: Config) -> list[tuple[str | None, str, float]]:
    by_job = [(None, config.budgets), *((name, job.budgets) for name, job in config.jobs.items())]
    return [
        (job, milestone, float(limit))
        for job, budgets in by_job
        for milestone, limit in budgets.items()
    ]
