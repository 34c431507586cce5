"""The rules of `check`: what in one cohort's recent runs is worse than in its baseline."""

from collections.abc import Iterator
from typing import NamedTuple

from bootlake.check.cohorts import Cohort
from bootlake.check.significance import best_rank_sum_p, fisher_p, rank_sum_p
from bootlake.query.selection import RUN_COLUMNS, Selection
from bootlake.schema import Row

ALPHA = 0.01
MIN_SLOWDOWN, MIN_SLOWDOWN_S = 1.25, 0.5
MIN_BASELINE_RUNS_FOR_MESSAGES = 10


class Finding(NamedTuple):
    finding: str
    subject: str
    values: tuple[float, float]  # of the baseline, and of the recent runs
    unit: str  # `s`, `share`, or `runs`
    run_counts: tuple[int, int]  # likewise; of clusters, or for `failing` of builds
    detail: str
    run_id: str | None = None
    seq: int | None = None  # the evidence; None for the run's last event
    p_value: float | None = None
    build_id: str | None = None  # the example, where that is no run

    def row(self) -> Row:
        names = ("baseline", "recent", "baseline_run_count", "recent_run_count")
        return self._asdict() | dict(zip(names, (*self.values, *self.run_counts), strict=True))


class NotJudged(NamedTuple):
    finding: str
    reason: str


class StillSlow(NamedTuple):
    """A phase that is slower than the baseline, but no slower than it was on one of its days."""

    detail: str


Outcome = Finding | NotJudged | StillSlow


def outcomes(cohort: Cohort, selection: Selection) -> Iterator[Outcome]:
    failing = list(_failing(cohort))
    yield from failing
    baseline, recent = cohort.runs.get("baseline"), cohort.runs.get("recent")
    if not recent:
        if not any(isinstance(outcome, Finding) for outcome in failing):
            yield from _no_runs(cohort, selection)
        return
    if baseline:
        yield from _fatal(baseline, recent, cohort.least_bad_count)
        yield from _missing(cohort, baseline, recent)
        yield from _slower(cohort.phases)
        yield from _new_messages(cohort, baseline["cluster_count"], recent["cluster_count"])
    else:
        yield NotJudged("all", "there is no baseline: no run is older than the recent ones")
    yield from _over_budget(cohort)


def newest_run(silence: Row) -> str:
    newest = silence["newest_at"]
    return (
        f"the newest run started at {newest:%Y-%m-%d %H:%M} UTC, "
        f"and --until {newest:%Y-%m-%d} would judge it"
    )


def _too_few(recent: int, baseline: int, what: str = "runs") -> str:
    return f"too few {what} ({recent} recent, {baseline} in the baseline)"


def _can_tell(recent: int, baseline: int) -> bool:
    """Whether even the worst night could be told from chance."""
    return fisher_p(recent, recent, 0, baseline) < ALPHA


def _no_runs(cohort: Cohort, selection: Selection) -> Iterator[Outcome]:
    silence = cohort.silence
    if not silence or silence["is_retired"] or not silence["is_due"]:
        return
    if silence["job_goes_on"] and set(selection.by) & set(RUN_COLUMNS):
        return  # it has moved to another version or host
    if silence["running_count"]:
        yield NotJudged("all", "the recent builds have not ended, and have no log yet")
        return
    detail = f"no run has started since {selection.recent_from:%Y-%m-%d %H:%M} UTC"
    if builds := cohort.builds.get("recent"):
        count, failed = builds["build_count"], builds["failed_count"]
        detail += f", though there are recent builds ({failed} of {count} failed)"
    detail += f"; {newest_run(silence)}"
    count = cohort.runs["baseline"]["run_count"]
    yield Finding("no_runs", "runs", (count, 0), "runs", (count, 0), detail, silence["run_id"])


def _failing(cohort: Cohort) -> Iterator[Outcome]:
    if not (recent := cohort.builds.get("recent")):
        return
    baseline = cohort.builds.get("baseline", {"failed_count": 0, "build_count": 0})
    bad, count = recent["failed_count"], recent["build_count"]
    bad_before, count_before = baseline["failed_count"], baseline["build_count"]
    p = fisher_p(bad, count, bad_before, count_before)
    if not _can_tell(count, count_before):
        if bad:
            yield NotJudged("failing", _too_few(count, count_before, "builds"))
    elif p < ALPHA and bad >= cohort.least_bad_count:
        detail = f"{bad} of {count} recent builds failed, against {bad_before} of {count_before}"
        if no_log := recent["no_log_count"]:
            detail += f"; {no_log} of them left no API server log"
        shares, counts = (bad_before / count_before, bad / count), (count_before, count)
        example = recent["build_id"]
        yield Finding(
            "failing", "builds", shares, "share", counts, detail, p_value=p, build_id=example
        )


def _fatal(baseline: Row, recent: Row, least_bad_count: int) -> Iterator[Outcome]:
    bad, count = recent["fatal_count"], recent["cluster_count"]
    bad_before, count_before = baseline["fatal_count"], baseline["cluster_count"]
    p = fisher_p(bad, count, bad_before, count_before)
    if not _can_tell(count, count_before):
        yield NotJudged("fatal", _too_few(count, count_before))
    elif p < ALPHA and bad >= least_bad_count:
        detail = (
            f"in {bad} of {count} recent clusters a server ended fatally, "
            f"against {bad_before} of {count_before}"
        )
        shares, counts = (bad_before / count_before, bad / count), (count_before, count)
        yield Finding(
            "fatal", "runs", shares, "share", counts, detail, recent["fatal_run_id"], p_value=p
        )


def _missing(cohort: Cohort, baseline: Row, recent: Row) -> Iterator[Outcome]:
    """The milestones come in their usual order. What is lost with an earlier one is not named."""
    counts = recent["bootstrap_count"], baseline["bootstrap_count"]
    if not _can_tell(*counts):
        yield NotJudged("missing", _too_few(*counts))
        return
    # Milestones with equal counts are one test, and one that every cluster reaches is none.
    tables = {_lack_table(row, set()) for row in cohort.milestones}
    test_count = sum(1 for table in tables if table[0] or table[2])

    def is_lost(row: Row, without: set[str]) -> bool:
        table = _lack_table(row, without)
        return table[0] >= cohort.least_bad_count and fisher_p(*table) * test_count < ALPHA

    lost = [row for row in cohort.milestones if is_lost(row, set())]
    explained: set[str] = set()
    while lost:
        first, *later = lost
        explained.update(first["lacking"])
        lost = [row for row in later if is_lost(row, explained)]
        p = fisher_p(*_lack_table(first, set())) * test_count
        yield _lost_milestone(first, p, len(later) - len(lost))


def _lack_table(row: Row, without: set[str]) -> tuple[int, int, int, int]:
    """How many of how many lack a milestone, now and in the baseline, apart from some clusters."""
    lacking = set(row["lacking"])
    return (
        len(lacking - without),
        max(row["recent_count"] - len(without), len(lacking - without)),
        row["baseline_count"] - row["baseline_reached"],
        row["baseline_count"],
    )


def _lost_milestone(row: Row, p: float, follower_count: int) -> Finding:
    name, count, count_before = row["subject"], row["recent_count"], row["baseline_count"]
    reached, before = count - len(row["lacking"]), row["baseline_reached"]
    detail = (
        f"{reached} of {count} recent clusters reached {name}, against {before} of {count_before}"
    )
    if follower_count:
        detail += f"; {follower_count} more {'is' if follower_count == 1 else 'are'} lost with it"
    shares, counts = (before / count_before, reached / count), (count_before, count)
    return Finding("missing", name, shares, "share", counts, detail, row["lacking"][0], p_value=p)


def _slower(phases: list[Row]) -> Iterator[Outcome]:
    if not phases:
        yield NotJudged("slower", "the baseline's runs have no phase in common")
    unjudged = []
    for row in phases:
        counts = row["recent_count"], row["baseline_count"]
        if best_rank_sum_p(*counts) * len(phases) >= ALPHA:
            unjudged.append(row)
            continue
        p = rank_sum_p(row["rank_sum"], row["tie_sum"], *counts) * len(phases)
        before, now = row["baseline_s"], row["recent_s"]
        if p >= ALPHA or now < max(before * MIN_SLOWDOWN, before + MIN_SLOWDOWN_S):
            continue
        growth = f" (+{now / before - 1:.0%})" if before else ""
        detail = f"{row['subject']} takes {now:.1f} s, against {before:.1f} s{growth}"
        # One night's runs share their hardware's mood, so the test alone would cry wolf.
        if now > row["worst_day_s"]:
            example = row["run_id"], row["seq"]
            yield Finding(
                "slower", row["subject"], (before, now), "s", counts[::-1], detail, *example, p
            )
        else:
            yield StillSlow(detail)
    if unjudged:
        names = ", ".join(row["subject"] for row in unjudged)
        which = "" if len(unjudged) == len(phases) else f" for {names}"
        recent, baseline = (
            max(row[f"{p}_count"] for row in unjudged) for p in ("recent", "baseline")
        )
        yield NotJudged("slower", _too_few(recent, baseline) + which)


def _new_messages(cohort: Cohort, baseline: int, recent: int) -> Iterator[Outcome]:
    if baseline < MIN_BASELINE_RUNS_FOR_MESSAGES:
        yield NotJudged("new_message", _too_few(recent, baseline))
        return
    for row in cohort.messages:
        template, count = row["template"], row["cluster_count"]
        if count >= cohort.least_bad_count:
            detail = (
                f"{count} of {recent} recent clusters print a new {row['severity']} message: "
                f"{template[:200]}{'...' if len(template) > 200 else ''}"
            )
            counts, example = (baseline, recent), (row["run_id"], row["seq"])
            yield Finding("new_message", template, (0, count), "runs", counts, detail, *example)


def _over_budget(cohort: Cohort) -> Iterator[Outcome]:
    for row in cohort.budgets:
        name, limit, worst = row["subject"], row["limit_s"], row["worst_s"]
        late, never = row["late_count"], 0 if row["is_foreign"] else row["never_count"]
        count = row["recent_count"] + never
        if not count:
            yield NotJudged("budget", f"no recent run reached {name}")
        elif late + never >= cohort.least_bad_count:
            detail = f"{late + never} of {count} recent clusters "
            if never:
                detail += f"were without {name} after its budget of {limit:g} s; "
                detail += f"in {never} it never came, though the log went on"
            else:
                detail += f"reached {name} after its budget of {limit:g} s, "
                detail += f"the slowest at {worst:.1f} s"
            counts, example = (row["baseline_count"], count), (row["run_id"], row["seq"])
            yield Finding("budget", name, (limit, worst), "s", counts, detail, *example)
