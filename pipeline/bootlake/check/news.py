"""Tonight's findings beside those of the night before: what is new, and what has ended."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from math import sqrt
from typing import Literal, NamedTuple

import numpy as np

from bootlake.check.chain import Phase
from bootlake.check.cohorts import Cohort
from bootlake.check.finding import Finding, Reported
from bootlake.query.selection import Selection, fits
from bootlake.schema import Row, make_id

Ending = Literal["fixed", "intended", "worse", "lapsed"]  # as the query `changes` describes them


class Ended(NamedTuple):
    row: Row  # of `past_findings`, on its last night
    ending: Ending


def span(row: Row) -> str:
    """For how long a finding that has ended stood."""
    since, night = row["since"], row["night"]
    return f"from {since.day} {since:%B} to {night.day} {night:%B}"


def compare(
    tonight: Sequence[Reported],
    past: Sequence[Row],
    cohorts: Mapping[str, Cohort],
    selection: Selection,
) -> tuple[list[Reported], list[Ended]]:
    """Each finding gets `is_new` and its `finding_id`."""
    left = {_key(row): row for row in past}
    reported, ended = [], []
    for finding, row in tonight:
        before = left.pop(_key(row), None)
        if before and _is_worse(row, before):
            ended.append(Ended(before, "worse"))
            before = None
        if before:
            # An acknowledgement that has ceased to hold is news too.
            is_new = bool(before["acknowledged"] and not row["acknowledged"])
            row = row | {"is_new": is_new, "finding_id": before["finding_id"]}
        else:
            name = repr((selection.night, selection.scope, *_key(row), row["baseline"]))
            row = row | {"is_new": True, "finding_id": make_id("f", name)}
        reported.append(Reported(finding, row))
    for row in left.values():
        own = [each.finding for each in tonight if (each.row["cohort"] or "") == row["cohort"]]
        ended.append(Ended(row, _ending(row, cohorts.get(row["cohort"]), own, selection.night)))
    return reported, ended


def _key(row: Row) -> tuple[str, str, str]:
    """A phase is known by its end, since it gets another start when the chain changes."""
    subject = row["subject"].rpartition(" -> ")[2] if row["finding"] == "slower" else row["subject"]
    return row["cohort"] or "", row["finding"], subject


def _is_worse(row: Row, before: Row) -> bool:
    """Whether a further change has come on top."""
    if row["unit"] == "share":
        now, then = _bad_share(row, "recent"), _bad_share(before, "recent")
        return now >= max(1.5 * then, then + 0.25)
    if row["finding"] != "slower":
        return False
    is_from_there = row["baseline"] > sqrt(before["baseline"] * before["recent"])
    growth_s = row["recent"] - row["baseline"] - (before["recent"] - before["baseline"])
    if is_from_there and row["subject"] == before["subject"]:
        return bool(row["recent"] > 1.14 * before["recent"])
    return bool(growth_s > before["recent"] / 2 and row["shape"] != "tail")


def _bad_share(row: Row, column: str) -> float:
    return float(1 - row[column] if row["finding"] == "missing" else row[column])


def _ending(row: Row, cohort: Cohort | None, tonight: list[Finding], night: date) -> Ending:
    if not cohort:
        return "lapsed"
    names = cohort.config.names_of(row["job"])
    for change in cohort.config.intended:
        is_in_time = row["since"] - timedelta(days=1) <= change.since <= night
        if is_in_time and any(fits(name, change.job) for name in names):
            return "intended"
    is_folded = any(
        (follower.finding, follower.subject) == (row["finding"], row["subject"])
        for each in tonight
        for follower in each.followers
    )
    return "fixed" if not is_folded and _is_over(row, cohort) else "lapsed"


def _is_over(row: Row, cohort: Cohort) -> bool:
    """Whether the recent runs show it. A finding also ends when it grows old, or logs stop."""
    kind, subject = row["finding"], row["subject"]
    clusters = [each for each in cohort.history if each["period"] == "recent"]
    if kind == "no_runs":
        return bool(clusters)
    if kind == "new_message":
        # Once the baseline's first night has it, it is not looked for.
        return bool(clusters) and row["since"] > cohort.clusters.rows[0]["started_at"].date()
    bootstraps = cohort.bootstraps.among([each for each in clusters if each["can_lack"]])
    if kind == "budget":
        return bool((bootstraps.times(subject) <= row["baseline"]).any())
    if kind == "slower":
        now_s = bootstraps.median_s(Phase(*subject.split(" -> ", 1)))
        return now_s is not None and now_s < (row["baseline"] + row["recent"]) / 2
    are_bad = {
        "missing": np.isnan(bootstraps.times(subject)).tolist(),
        "fatal": [bool(each["fatal_run_id"]) for each in clusters],
        "failing": [each["outcome"] == "failed" for each in cohort.recent_builds if each["counts"]],
    }[kind]
    halfway = (_bad_share(row, "baseline") + _bad_share(row, "recent")) / 2
    return bool(are_bad) and sum(are_bad) / len(are_bad) <= halfway
