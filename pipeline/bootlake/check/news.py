"""Tonight's findings beside those of the night before: what is new, and what has ended."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import groupby
from math import sqrt
from typing import Literal, NamedTuple

from bootlake.check.cohorts import Cohort
from bootlake.check.finding import Finding, NotJudged, Outcome, Reported
from bootlake.check.rises import is_one_change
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


def left_over(
    tonight: Sequence[Outcome], past: Sequence[Row], cohort: Cohort, night: date
) -> Iterator[Outcome]:
    """What only earlier nights of `nightly` can add to a cohort's outcomes."""
    kinds = {
        each.finding
        for own in tonight
        if isinstance(own, Finding)
        for each in (own, *own.followers)
    }
    for row in past:
        is_taken_in = kinds & {"fatal", row["finding"]}
        if row["unit"] == "share" and not is_taken_in and not _is_intended(row, cohort, night):
            yield from _carried(row, cohort)
    if not kinds:
        yield from _skipped_nights(cohort)


def _carried(row: Row, cohort: Cohort) -> Iterator[Finding]:
    """A fault that is as bad as last night stands, even if the nights that proved it are pruned."""
    kind, subject = row["finding"], row["subject"]
    cases, bad = _recent_cases(row, cohort)
    if not bad or len(bad) / len(cases) <= _halfway(row) or is_one_change(bad):
        return
    words = {
        "missing": f"clusters did not reach {subject}",
        "fatal": "clusters had a server that ended fatally",
        "failing": "builds failed",
    }
    share = len(bad) / len(cases)
    yield Finding(
        kind,
        subject,
        (row["baseline"], 1 - share if kind == "missing" else share),
        "share",
        (0, len(cases)),
        f"{len(bad)} of {len(cases)} recent {words[kind]}",
        run_id=None if kind == "failing" else bad[-1]["fatal_run_id"] or bad[-1]["id"],
        build_id=bad[-1]["id"] if kind == "failing" else None,
        since=row["since"],
        onset=bad[0]["night"],
        affected=bad,
    )


def _skipped_nights(cohort: Cohort) -> Iterator[NotJudged]:
    """A night that went badly, and on which `nightly` did not run."""
    if not (judged_to := cohort.last_judged_to):
        return

    def unjudged(rows: list[Row]) -> list[Row]:
        return [r for r in rows if r["period"] == "baseline" and r["started_at"] >= judged_to]

    clusters = cohort.bootstraps.among([r for r in unjudged(cohort.history) if r["can_lack"]])
    hung = clusters.lacking(*cohort.last_ends)
    bad_ids = {row["id"] for row in hung} | cohort.crashed | cohort.failed_build_ids
    for rows in (clusters.rows, unjudged(cohort.builds.rows)):
        for _, group in groupby(rows, lambda row: row["night"]):
            own = list(group)
            if len(bad := [row for row in own if row["id"] in bad_ids]) > len(own) / 2:
                day = f"{bad[0]['started_at']:%Y-%m-%d}"
                reason = f"most went wrong on {day}, which no night judged; --until {day} does"
                yield NotJudged("all", reason)
                return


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
    if _is_intended(row, cohort, night):
        return "intended"
    is_folded = any(
        (follower.finding, follower.subject) == (row["finding"], row["subject"])
        for each in tonight
        for follower in each.followers
    )
    return "fixed" if not is_folded and _is_over(row, cohort) else "lapsed"


def _is_intended(row: Row, cohort: Cohort, night: date) -> bool:
    return any(
        row["since"] - timedelta(days=1) <= change.since <= night and fits(name, change.job)
        for change in cohort.config.intended
        for name in cohort.config.names_of(row["job"])
    )


def _is_over(row: Row, cohort: Cohort) -> bool:
    """Whether the recent runs show it. A finding also ends when it grows old, or logs stop."""
    kind, subject = row["finding"], row["subject"]
    whole = cohort.whole_bootstraps.of_period("recent")
    if kind == "no_runs":
        return "recent" in cohort.runs
    if kind == "new_message":
        has_ended = whole.median_s(cohort.total) is not None
        # Once the baseline's first night has it, it is not looked for.
        return has_ended and row["since"] > cohort.clusters.rows[0]["started_at"].date()
    if kind == "budget":
        return bool((whole.times(subject) <= row["baseline"]).any())
    if kind == "slower":
        now_s = whole.median_s(cohort.phase_named(subject))
        return now_s is not None and now_s < (row["baseline"] + row["recent"]) / 2
    cases, bad = _recent_cases(row, cohort)
    return bool(cases) and len(bad) / len(cases) <= _halfway(row)


def _recent_cases(row: Row, cohort: Cohort) -> tuple[list[Row], list[Row]]:
    """For a finding about a share: the recent clusters or builds, and the bad ones among them."""
    if row["finding"] == "missing":
        whole = cohort.whole_bootstraps.of_period("recent")
        return whole.where(whole.observes(row["subject"])).rows, whole.lacking(row["subject"])
    if row["finding"] == "fatal":
        cases, ids = cohort.survivals.rows, cohort.crashed
    else:
        cases, ids = cohort.builds.rows, cohort.failed_build_ids
    recent = [each for each in cases if each["period"] == "recent"]
    return recent, [each for each in recent if each["id"] in ids]


def _halfway(row: Row) -> float:
    return (_bad_share(row, "baseline") + _bad_share(row, "recent")) / 2
