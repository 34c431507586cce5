"""The answers of one command, each worked out once, when it is first needed.

Everything that the command prints or writes reads them here, or through the tables that
`queries/model/answers.sql` declares.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

import numpy as np

from bootlake.check import cohorts, news, silence
from bootlake.check.acknowledging import acknowledged
from bootlake.check.causes import usual_phase, with_causes, with_end_causes
from bootlake.check.chain import (
    END,
    Bootstraps,
    chain_of,
    expectations,
    is_landmark,
    median_of,
    pinned_chain,
    since_minor,
)
from bootlake.check.cohorts import Cohort
from bootlake.check.finding import Finding, NotJudged, Reported
from bootlake.check.judging import aftermath, outcomes, with_one_for_each_culprit
from bootlake.check.rises import LEAST_BASELINE
from bootlake.check.rules import nights_of_losses
from bootlake.check.statistics import core_spread, p95
from bootlake.check.steps import with_step_causes
from bootlake.check.verdict import CheckResult, CohortResult
from bootlake.config import FINDINGS
from bootlake.query import labels
from bootlake.query.session import Session
from bootlake.schema import Row

# A folder or a listing comes before the many files that can fail with it.
_FAILED_INPUTS = """
FROM _failed_inputs WHERE is_recent ORDER BY build_id IS NOT NULL, length(path), path
"""


class Answers:
    def __init__(self, session: Session) -> None:
        self.session = session
        session.answer = self.rows_of

    @cached_property
    def cohorts(self) -> dict[str, Cohort]:
        """Each with its chain, and with the milestones that are expected of it."""
        found = cohorts.with_clusters(self.session)
        for cohort in found.values():
            add_chain(cohort, self.session.selection.baseline_days)
        return found

    @cached_property
    def check(self) -> CheckResult:
        return _checked(self.session, self._judged_cohorts)

    @cached_property
    def _judged_cohorts(self) -> dict[str, Cohort]:
        found = dict(self.cohorts)
        cohorts.add_the_rest(self.session, found)
        return dict(sorted(found.items()))

    def rows_of(self, table: str) -> Iterable[Row]:
        if table == "findings":
            return (each.row for each in self.check.reported)
        rows_of = {"_cohorts": _totals, "_usual_milestones": _milestones, "_chains": _phases}[table]
        count = 0  # of the milestones of the cohorts so far
        rows = []
        for name, cohort in self.cohorts.items():
            names = dict.fromkeys([*(each.end for each in cohort.phases.all), *cohort.reached])
            numbers = {milestone: count + number for number, milestone in enumerate(names)}
            rows += [row | {"cohort": name} for row in rows_of(cohort, numbers)]
            count += len(numbers)
        return rows


def add_chain(cohort: Cohort, baseline_days: int) -> None:
    """Both leave out the nights of a loss, or that would soon be usual."""
    counted = cohort.bootstraps.having("counts")
    is_earlier, is_recent = counted.column("is_baseline"), counted.column("is_recent")
    is_new = is_recent & (not cohort.is_gate)
    if lost := nights_of_losses(cohort):
        is_sound, days = ~np.isin(counted.column("night"), list(lost)), counted.column("day_number")
        is_new, is_earlier = is_new & is_sound, is_sound & ~is_recent
        is_earlier &= np.isin(days, np.unique(days[is_earlier])[:baseline_days])
    # A restart of an old cluster can be all that the baseline has.
    before, up_to_now = counted.where(is_earlier), counted.where(is_earlier | is_new) or counted
    if cohort.settings.chain:
        cohort.chain = pinned_chain(cohort.settings.chain)
    else:
        judged = before if len(before) >= LEAST_BASELINE else up_to_now
        history = counted.where(~counted.column("is_old") & ~is_recent)
        cohort.chain = chain_of(judged, before, cohort.bootstraps.of_period("recent"), history)
    never = np.full(len(cohort.cases), np.nan)
    if times := {name: cohort.reached.get(name, never) for name in cohort.ends_of_total}:
        is_unfinished = np.isnan([times[name] for name in cohort.last_ends]).any(axis=0)
        cohort.other_times[END] = np.where(is_unfinished, np.nan, np.fmax.reduce([*times.values()]))
    was_expected = {name for name, each in expectations(before).items() if each.is_expected}
    cohort.expected = {
        name: each._replace(is_expected=each.is_expected or name in was_expected)
        for name, each in expectations(up_to_now).items()
    }


def _totals(cohort: Cohort, numbers: dict[str, int]) -> Iterator[Row]:
    yield {
        "done": cohort.last_ends[-1] if cohort.last_ends else None,
        "last_end_count": len(cohort.last_ends),
        "usual_total_s": cohort.usual_s(cohort.total),
    }


def _milestones(cohort: Cohort, numbers: dict[str, int]) -> Iterator[Row]:
    every, usual = cohort.bootstraps, cohort.phases.usual()
    days, ends = every.column("day_number"), {phase.end for phase in cohort.phases.all}
    ends_of_total, last_ends = set(cohort.ends_of_total), set(cohort.last_ends)
    for name, number in numbers.items():
        has_it = ~np.isnan(every.times(name))
        times = (usual if name in usual.medians else every).times(name)
        times = times[~np.isnan(times)]
        yield {
            "milestone": name,
            "milestone_number": number,
            "usual_s": median_of(times),
            "usual_p95_s": p95(times) if len(times) else None,
            "is_landmark": is_landmark(name) or name in ends,
            "ends_total": name in ends_of_total,
            "is_last_end": name in last_ends,
            "is_expected": False,
            "since_minor": since_minor(name),
            "first_day": int(days[has_it].max(initial=0)),
            **(cohort.expected[name]._asdict() if name in cohort.expected else {}),
        }


def _phases(cohort: Cohort, numbers: dict[str, int]) -> Iterator[Row]:
    for number, phase in enumerate(cohort.phases.all, 1):
        usual = cohort.phases.usual(phase)
        yield usual_phase(cohort, phase) | {
            "phase_number": number if number <= len(cohort.chain.phases) else None,
            "from_number": numbers.get(phase.start),
            "to_number": numbers[phase.end],
            "least_s": phase.least_s,
            **_usual_start(usual, phase.start),
        }


def _usual_start(usual: Bootstraps, milestone: str) -> Row:
    times = usual.times(milestone)
    if (begins_s := median_of(times)) is None:
        return {}
    spread = core_spread(times[~np.isnan(times)] - begins_s)
    return {"begins_s": begins_s, "early_s": begins_s - 2 * spread}


def _checked(session: Session, by_name: dict[str, Cohort]) -> CheckResult:
    results = {name: CohortResult(cohort) for name, cohort in by_name.items()}
    found, not_judged = list[tuple[str, Finding]](), list[NotJudged]()
    selection, is_gate = session.selection, bool(session.selection.gated_cohorts)
    failed_inputs = [] if is_gate else session.frame(_FAILED_INPUTS).to_dicts()
    cut_off, renamings = silence.cut_off(by_name, failed_inputs), silence.renamings(by_name)
    past = [] if is_gate else session.frame("FROM _last_findings").to_dicts()
    for name, cohort in by_name.items():
        which, before = f" ({name})" if name else "", [r for r in past if r["cohort"] == name]
        own = list(outcomes(cohort, selection))
        own += list(news.left_over(own, before, cohort, selection.night))
        if name in cut_off and not any(row["finding"] == "no_runs" for row in before):
            own = list(silence.without_blame(own))
        if name in renamings:
            own = list(silence.with_renaming(own, renamings[name]))
        for outcome in own:
            if isinstance(outcome, Finding):
                found.append((name, outcome))
            else:
                results[name].not_judged.append(outcome)
                not_judged.append(outcome._replace(reason=outcome.reason + which))
    found = with_end_causes(session, with_causes(session, by_name, found))
    found = with_one_for_each_culprit(with_step_causes(session, by_name, found))
    reported, ended = news.compare(_reported(session, by_name, found), past, by_name, selection)
    for each in reported:
        results[each.row["cohort"] or ""].findings.append(each)
    for gone in ended:
        if gone.row["cohort"] in results:
            results[gone.row["cohort"]].ended.append(gone)
    faults = [
        *(() if is_gate else _unused_settings(session)),
        *(NotJudged("all", damage) for damage in session.store.damage()),
    ]
    anywhere = [*(() if found else _nothing_recent(session, by_name.values())), *faults]
    active = [each for each in by_name.values() if not each.is_retired]
    periods = Counter(row["period"] for each in active for row in each.cases)
    builds = [row for each in active for row in each.recent_builds]
    is_sure = not (not_judged or failed_inputs or faults)
    return CheckResult(
        session.typed("findings", (each.row for each in reported)),
        [*not_judged, *anywhere],
        periods["recent"],
        periods["baseline"],
        len(builds),
        sum(each.runs["recent"]["fatal_run_count"] for each in active if "recent" in each.runs),
        sum(row["outcome"] == "failed" for row in builds),
        len(failed_inputs),
        reported=reported,
        by_cohort=results,
        not_judged_anywhere=anywhere,
        failed_inputs=failed_inputs,
        is_cut_off=any("recent" not in by_name[name].runs for name in cut_off & by_name.keys()),
        ended=ended,
        night=None if is_gate else selection.night,
        ends_at_newest=selection.ends_at_newest,
        quiet_since=silence.quiet_since(active, selection) if is_sure else None,
    )


def _nothing_recent(session: Session, every: Collection[Cohort]) -> Iterator[NotJudged]:
    if any("recent" in cohort.runs for cohort in every):
        return
    if silences := [cohort.silence for cohort in every if cohort.silence]:
        newest = max(silences, key=lambda each: each["newest_at"])
        yield NotJudged("all", f"no run is recent; {silence.newest_run(newest)}")
    elif any(cohort.every_build for cohort in every):
        yield NotJudged("all", "there are builds, but none of them has an API server's log")
    elif session.rows("FROM stored_runs LIMIT 1"):
        yield NotJudged("all", "no run fits --until and --where; `query overview` shows all")
    else:
        yield NotJudged("all", "the store has no API server's log")


def _unused_settings(session: Session) -> Iterator[NotJudged]:
    """A mistyped `[jobs.<name>]` would leave its job without them."""
    jobs = session.config.jobs
    for name, error in labels.unknown_values(session, "job", jobs).items():
        kind = "budget" if jobs[name].budgets else "slower"
        yield NotJudged(kind, f"[jobs.{name}] is not used: {error.in_one_line}")
    patterns = {each.job for each in session.config.intended} - {"*", *session.config.new_names}
    for error in labels.unknown_filters(session, {"job": sorted(patterns)} if patterns else {}):
        yield NotJudged("intended", f"an [[intended]] is not used: {error.in_one_line}")


def _reported(
    session: Session, by_name: dict[str, Cohort], found: list[tuple[str, Finding]]
) -> list[Reported]:
    reported, selection = [], session.selection
    for (name, finding), example in zip(found, _examples(session, found), strict=True):
        row = _row(finding, is_gate=bool(selection.gated_cohorts)) | example | finding.shown_at
        row = acknowledged(row | {"cohort": name or None}, finding, by_name[name], selection.night)
        reported.append(Reported(finding, row))
    return sorted(reported, key=lambda each: FINDINGS.index(each.finding.finding))


def _row(finding: Finding, *, is_gate: bool) -> Row:
    names = ("baseline", "recent", "baseline_run_count", "recent_run_count")
    numbers: Row = dict(zip(names, (*finding.values, *finding.run_counts), strict=True))
    since, detail = None if is_gate else finding.since, finding.detail
    if since:
        day = f"since {since:%a} {since.day} {since:%B}"
        if finding.finding == "new_message":  # the message ends the sentence
            detail = f"{day}, {detail}"
        else:
            gist, semicolon, rest = detail.partition("; ")
            detail = f"{gist}, {day}{semicolon}{rest}"
    if finding.followers:
        detail += f"; in the same clusters, {aftermath(finding.followers)}"
    return vars(finding) | numbers | {"since": since, "detail": detail}


def _examples(session: Session, found: list[tuple[str, Finding]]) -> list[Row]:
    if not found:
        return []
    asked = [(each.run_id, each.seq, each.milestone, each.build_id) for _, each in found]
    run_ids, seqs, milestones, build_ids = map(list, zip(*asked, strict=True))
    text = "FROM _examples($1::VARCHAR[], $2::BIGINT[], $3::VARCHAR[], $4::VARCHAR[])"
    with session.opening(run_ids, build_ids):
        return session.frame(text, run_ids, seqs, milestones, build_ids).to_dicts()
