"""What our SQL reads with `getvariable`: the choice of runs, the settings, and the rules."""

from datetime import datetime
from typing import NamedTuple

from bootlake import masking
from bootlake.components import MILESTONE_FAMILIES, NODE_FAMILIES
from bootlake.components.apiserver import rules
from bootlake.config import Config
from bootlake.query.selection import Selection, fits

_CONDITIONS_TYPE = "STRUCT(label VARCHAR, accepted VARCHAR[], is_wanted BOOLEAN)[]"


class Variable(NamedTuple):
    name: str
    value: object
    sql_type: str


def of_selection(selection: Selection) -> list[Variable]:
    conditions = [
        {"label": label, "accepted": list(values), "is_wanted": is_wanted}
        for is_wanted, where in ((True, selection.where), (False, selection.where_not))
        for label, values in where.items()
    ]
    return [
        Variable("conditions", conditions, _CONDITIONS_TYPE),
        Variable("since", selection.since or datetime.min, "TIMESTAMP"),
        Variable("until", selection.until or datetime.max, "TIMESTAMP"),
        Variable("recent_from", selection.recent_from, "TIMESTAMP"),
        Variable("recent_to", selection.recent_to, "TIMESTAMP"),
        Variable("recent_end", selection.recent_end, "TIMESTAMP"),
        Variable("night", selection.night, "DATE"),
        Variable("scope", selection.scope, "VARCHAR"),
        Variable("baseline_days", selection.baseline_days, "BIGINT"),
        Variable("history_days", selection.history_days, "BIGINT"),
        Variable("cohort_labels", list(selection.by), "VARCHAR[]"),
        Variable("splits_projects", selection.cohort_labels != selection.by, "BOOLEAN"),
        Variable("hides_older", selection.hides_older, "BOOLEAN"),
        Variable("named_runs", list(selection.named_runs), "VARCHAR[]"),
        Variable("gated_cohorts", list(selection.gated_cohorts), "VARCHAR[]"),
    ]


def constants(config: Config) -> list[Variable]:
    lists = {
        "named_milestones": sorted(config.named_milestones),
        "own_milestones": [each.name for each in config.milestones],
        "old_job_names": list(config.new_names),
        "new_job_names": list(config.new_names.values()),
        "fatal_kinds": rules.FATAL_KINDS,
        "failed_call_kinds": rules.FAILED_CALL_KINDS,
        "node_families": list(NODE_FAMILIES),
        "families_of_no_landmark": [
            each.family for each in MILESTONE_FAMILIES if not each.is_landmark
        ],
    }
    intended = [
        {"job": job, "since": each.since}
        for each in config.intended
        for job in (
            each.job,
            *(new for old, new in config.new_names.items() if fits(old, each.job)),
        )
    ]
    budgets = [
        {"milestone": milestone, "limit_s": limit_s}
        for own in map(config.of_job, (None, *config.jobs))
        for milestone, limit_s in own.budgets.items()
    ]
    return [
        Variable("etcds_addresses", rules.ETCDS_ADDRESSES, "VARCHAR"),
        Variable("other_addresses", rules.OTHER_ADDRESSES, "VARCHAR"),
        Variable("may_hold_a_secret", masking.SUSPECT, "VARCHAR"),
        Variable("bad_requests", rules.BAD_REQUESTS, "VARCHAR"),
        Variable("budgets", budgets, "STRUCT(milestone VARCHAR, limit_s DOUBLE)[]"),
        Variable("intended", intended, "STRUCT(job VARCHAR, since DATE)[]"),
        *(Variable(name, value, "VARCHAR[]") for name, value in lists.items()),
    ]
