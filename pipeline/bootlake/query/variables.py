"""What our SQL reads with `getvariable`: the choice of runs, and what the rules declare."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from bootlake.components.apiserver import rules
from bootlake.query.selection import Selection

WANTED_TYPE = "STRUCT(label VARCHAR, accepted VARCHAR[])[]"


class Variable(NamedTuple):
    name: str
    value: object
    sql_type: str


def of_selection(selection: Selection, *, chain_from_baseline: bool) -> list[Variable]:
    wanted = [{"label": key, "accepted": list(values)} for key, values in selection.where.items()]
    return [
        Variable("wanted", wanted, WANTED_TYPE),
        Variable("since", selection.since or datetime.min, "TIMESTAMP"),
        Variable("until", selection.until or datetime.max, "TIMESTAMP"),
        Variable("recent_from", selection.recent_from, "TIMESTAMP"),
        Variable("recent_to", selection.recent_to, "TIMESTAMP"),
        Variable("baseline_days", selection.baseline_days, "BIGINT"),
        Variable("chain_from_baseline", chain_from_baseline, "BOOLEAN"),
    ]


def constants(chain: Sequence[str]) -> list[Variable]:
    families = rules.MILESTONE_FAMILIES
    lists = {
        "pinned_chain": list(chain),
        "fatal_kinds": rules.FATAL_KINDS,
        "noise_kinds": rules.NOISE_KINDS,
        "failed_call_kinds": rules.FAILED_CALL_KINDS,
        "families": [each.family for each in families],
        "families_of_no_landmark": [each.family for each in families if not each.is_landmark],
    }
    return [
        *(Variable(name, value, "VARCHAR[]") for name, value in lists.items()),
        Variable("families_since_minor", [each.since_minor for each in families], "INTEGER[]"),
    ]
