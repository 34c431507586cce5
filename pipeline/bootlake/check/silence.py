"""The finding `no_runs`, and what else can lie behind a cohort with no logs."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date, timedelta
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from statistics import median

from bootlake.check.cohorts import Cohort
from bootlake.check.finding import Finding, NotJudged, Outcome, counted
from bootlake.check.rises import LEAST_BASELINE, Cases, is_one_change
from bootlake.query.selection import RUN_COLUMNS, Selection
from bootlake.schema import Row

_SHARED_MILESTONES = 0.8  # of all that either has, for two jobs to be alike


def no_runs(cohort: Cohort, selection: Selection) -> Iterable[Outcome]:
    found = list(_few_logs(cohort, selection)) or list(_silence(cohort, selection))
    unread = [row for row in cohort.recent_builds if row["is_unread"] and not row["has_log"]]
    if unread and not found:
        words = f"the logs of {counted(len(unread), 'recent build')} could not be read"
        return [NotJudged("missing", words)]
    return found


def _few_logs(cohort: Cohort, selection: Selection) -> Iterator[Outcome]:
    """A failed build with no log counts only towards `failing`."""
    rows = [
        row
        for row in cohort.every_build
        if row["outcome"] in ("passed", "unknown") and not row["is_unread"]
    ]
    builds, has_runs = Cases.of(rows), "recent" in cohort.runs
    if not builds.rows or not is_fresh(rows[-1], selection):
        return
    # On a night off the last night with builds stands in, unless there have been logs since.
    if rows[-1]["period"] != "recent" and (has_runs or _has_run_since(cohort, rows[-1])):
        return
    earlier = rows[: -len(builds.recent)]
    usual_count = median([row["cluster_count"] for row in earlier if row["has_log"]] or [1])
    ids = {row["id"] for row in rows if row["cluster_count"] <= usual_count / 2}
    lacking = builds.among(ids, builds.first_recent)
    if not lacking:
        return
    has_none = not any(row["has_log"] for row in lacking)
    what = "no API server log" if has_none else "the logs of at most half their usual clusters"
    words = f"{len(lacking)} of {counted(len(builds.recent), 'recent build')} left {what}"
    words += ", without failing"
    rise = builds.rise(ids) if len(lacking) >= len(builds.recent) / 2 else None
    if has_none and lacking == builds.recent and not (has_runs or is_one_change(lacking)):
        rise = rise or builds.streak(ids)
    if not rise:
        old_count = sum(row["id"] in ids for row in earlier)
        if len(lacking) / len(builds.recent) > min(2 * old_count / max(len(earlier), 1), 0.49):
            yield NotJudged("missing", words)
        return
    affected = builds.from_night(ids, rise.night)
    if rise.old_count:
        words += f", against {rise.old_bad} of {rise.old_count} before"
    yield Finding(
        "no_runs",
        "runs",
        (rise.old_count - rise.old_bad, rise.count - rise.bad),
        "runs",
        (rise.old_count, rise.count),
        words,
        build_id=affected[-1]["id"],
        since=affected[0]["started_at"].date(),
        onset=affected[0]["night"],
    )


def _has_run_since(cohort: Cohort, build: Row) -> bool:
    return bool(cohort.cases and cohort.cases[-1]["night"] > build["night"])


def _silence(cohort: Cohort, selection: Selection) -> Iterator[Outcome]:
    silence, outcomes = cohort.silence, {row["outcome"] for row in cohort.recent_builds}
    if not silence or not silence["is_due"] or _has_moved(silence, selection):
        return
    if outcomes - {"aborted", "running"}:
        yield NotJudged("all", "no recent build has a log in the store")
    elif silence["is_running"]:
        yield NotJudged("all", "the recent builds have not ended, and have no log yet")
    elif not cohort.is_retired:
        newest = silence["newest_at"]
        detail = "no run has started" + (", and the recent builds were cut short" * bool(outcomes))
        count = cohort.runs.get("baseline", {}).get("run_count", 0)
        yield Finding(
            "no_runs",
            "runs",
            (count, 0),
            "runs",
            (count, 0),
            f"{detail}; {newest_run(silence)}",
            silence["run_id"],
            since=min(_next_day(cohort, newest.date()), selection.night),
        )


def _next_day(cohort: Cohort, newest: date) -> date:
    """On which it would have run. Its days of the week are known once it is a week old."""
    days = {row["started_at"].date() for row in cohort.cases}
    weekdays = {day.weekday() for day in days}
    is_young = not days or newest - min(days) < timedelta(days=7)
    later = (newest + timedelta(days=count) for count in range(1, 8))
    return next((day for day in later if is_young or day.weekday() in weekdays), newest)


def is_fresh(row: Row, selection: Selection, time: str = "started_at") -> bool:
    """Whether the findings of that night still stand with nothing newer, as over a weekend."""
    return bool(selection.recent_end - row[time] < timedelta(days=selection.baseline_days))


def is_pause(silence: Row | None, selection: Selection) -> bool:
    if not silence or _has_moved(silence, selection):
        return False
    return is_fresh(silence, selection, "newest_at")


def quiet_since(cohorts: Collection[Cohort], selection: Selection) -> date | None:
    """The day of the newest run, if no cohort has had one since, and none was due to."""
    newest = []
    for each in cohorts:
        is_known = len(each.history) >= LEAST_BASELINE and is_pause(each.silence, selection)
        if not (is_known and each.silence) or each.silence["is_due"] or each.recent_builds:
            return None
        newest.append(each.silence["newest_at"].date())
    return max(newest, default=None)


def newest_run(silence: Row) -> str:
    newest = silence["newest_at"]
    return (
        f"the newest run started at {newest:%Y-%m-%d %H:%M} UTC, "
        f"and --until {newest:%Y-%m-%d} would judge it"
    )


def _has_moved(silence: Row, selection: Selection) -> bool:
    """To another version or host, where those make cohorts."""
    return bool(silence["job_goes_on"] and set(selection.by) & set(RUN_COLUMNS))


def cut_off(cohorts: Mapping[str, Cohort], failed_inputs: Iterable[Row]) -> set[str]:
    """The cohorts whose logs may be among the inputs that failed. No such job is blamed.

    An input of no known cohort counts for those whose newest logs lie nearest to it, among those of
    its job and branch if these are known.
    """
    newest = {
        name: runs
        for name, cohort in cohorts.items()
        if (runs := cohort.runs.get("recent") or cohort.runs.get("baseline"))
    }
    folders = {name: set(PurePosixPath(runs["path"]).parents) for name, runs in newest.items()}
    found = {each["cohort"] for each in failed_inputs if each["cohort"] is not None}
    for each in (each for each in failed_inputs if each["cohort"] is None):
        path, owner = PurePosixPath(each["path"]), each["job_and_branch"]
        places = {path, *path.parents}
        shared = {
            name: len(own & places)
            for name, own in folders.items()
            if not owner or owner in newest[name]["jobs_and_branches"]
        }
        most = max(shared.values(), default=0)
        found |= {name for name, count in shared.items() if count == most > 0}
    return found


def without_blame(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """For a cohort that is cut off, and was not silent before."""
    for each in outcomes:
        is_silence = isinstance(each, Finding) and each.finding == "no_runs" and each.run_id
        yield NotJudged("all", "its recent logs could not be read") if is_silence else each


def renamings(cohorts: Mapping[str, Cohort]) -> dict[str, str]:
    """By the cohort that fell silent, and the like one that appeared: the setting to join them."""
    silent = {
        name: cohort
        for name, cohort in cohorts.items()
        if cohort.silence and cohort.silence["job"] and not cohort.silence["job_goes_on"]
    }
    found: dict[str, str] = {}
    active = [(name, each) for name, each in cohorts.items() if silent and "recent" in each.runs]
    # Of several jobs that fit, the one that began first has taken the silent one's place.
    for name, new in sorted(active, key=lambda pair: pair[1].cases[0]["started_at"]):
        if not (job := new.cases[0]["job"]):
            continue
        fitting = {
            old_name: old.silence["job"]
            for old_name, old in silent.items()
            if old.silence
            and old_name.replace(f"job={old.silence['job']}", f"job={job}", 1) == name
            and _follows(old.silence, new)
            and _are_alike(old, new)
        }
        if fitting:
            old_name = max(fitting, key=lambda each: SequenceMatcher(a=each, b=name).ratio())
            old_job = fitting[old_name]
            found[name] = (
                f'if {old_job} is now called {job}, write formerly = ["{old_job}"] '
                f'under [jobs."{job}"] in bootlake.toml'
            )
            found.setdefault(old_name, found[name])
    return found


def _follows(silence: Row, new: Cohort) -> bool:
    pause = new.cases[0]["started_at"] - silence["newest_at"]
    return bool(-timedelta(days=1) < pause < timedelta(days=8))


def _are_alike(old: Cohort, new: Cohort) -> bool:
    shared, either = old.reached.keys() & new.reached.keys(), old.reached | new.reached
    return len(shared) >= _SHARED_MILESTONES * len(either)


def with_renaming(outcomes: Iterable[Outcome], advice: str) -> Iterator[Outcome]:
    """The silent cohort's finding ends with it, and the new cohort has it as a note."""
    for each in outcomes:
        if isinstance(each, Finding) and each.finding == "no_runs":
            yield replace(each, detail=f"{each.detail}; {advice}")
        elif isinstance(each, NotJudged) and each.finding in ("all", "slower"):
            yield each._replace(reason=f"{each.reason}; {advice}")
        else:
            yield each
