"""The rules for `fatal`, `failing`, `missing`, `new_message`, `budget` and `no_runs`."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from bootlake.check.chain import since_minor
from bootlake.check.cohorts import Cohort
from bootlake.check.finding import Finding, NotJudged, Outcome, begins_with, shortened, too_few
from bootlake.check.rises import ALPHA, LEAST_BASELINE, Cases, Rise, is_one_change, split
from bootlake.config import Job
from bootlake.query.selection import RUN_COLUMNS, Selection
from bootlake.schema import Row

ALWAYS = 5  # clusters, to say at a gate that a milestone is always reached
LEAST_QUIET_NIGHTS = 3


def fatal(cohort: Cohort) -> Iterator[Outcome]:
    if rise := cohort.clusters.rise(cohort.crashed):
        crashed = cohort.clusters.among(cohort.crashed, rise.onset)
        detail = (
            f"in {rise.bad} of {rise.count} recent clusters a server ended fatally, "
            f"against {rise.old_bad} of {rise.old_count} before"
        )
        finding = _of_rise("fatal", "runs", rise, crashed, detail)
        yield replace(finding, run_id=crashed[-1]["fatal_run_id"])


def failing(cohort: Cohort) -> Iterator[Outcome]:
    builds, failed_ids = cohort.builds, cohort.failed_build_ids
    if rise := builds.rise(failed_ids):
        failed = builds.among(failed_ids, rise.onset)
        detail = (
            f"{rise.bad} of {rise.count} recent builds failed, "
            f"against {rise.old_bad} of {rise.old_count} before"
        )
        if no_log := sum(not row["has_log"] for row in failed):
            detail += f"; {no_log} of them left no API server log"
        finding = _of_rise("failing", "builds", rise, failed, detail)
        yield replace(finding, build_id=failed[-1]["id"])
    elif any(row["id"] in failed_ids for row in builds.recent) and not builds.can_tell:
        counts = len(builds.recent), builds.earlier_count
        if builds.earlier_count < LEAST_BASELINE:
            yield NotJudged("failing", too_few(*counts, "builds"))
        elif len(builds.among(failed_ids, 0)) <= len(builds.recent) + builds.earlier_count / 10:
            yield NotJudged("failing", "too few builds ended to tell; a night or two more will")


def _of_rise(kind: str, subject: str, rise: Rise, bad: list[Row], detail: str) -> Finding:
    return Finding(
        kind,
        subject,
        (rise.old_share, rise.share),
        "share",
        (rise.old_count, rise.count),
        detail,
        p_value=rise.p,
        since=bad[0]["started_at"].date(),
        onset=bad[0]["night"],
        affected=bad,
    )


class _Lack(NamedTuple):
    """Milestones that just the same clusters lack, in their usual order."""

    names: list[str]
    since_minor: int
    ids: list[str]  # the bootstraps of the history that could log them, and did not


def missing(cohort: Cohort) -> Iterable[Outcome]:
    lacks, able = _lacks_and_able(cohort)
    return list(_losses(cohort, lacks, able)) or _first_loss(lacks, able)


def standing_losses(cohort: Cohort) -> Iterator[Finding]:
    return _losses(cohort, *_lacks_and_able(cohort))


def _losses(cohort: Cohort, lacks: list[_Lack], able: dict[int, Cases]) -> Iterator[Finding]:
    """What is lost with an earlier milestone is not named."""
    ids = frozenset(row["id"] for row in cohort.clusters.rows)
    test_count = len({ids.intersection(lack.ids) for lack in lacks} - {frozenset()})

    def losses(own: list[_Lack], cases: dict[int, Cases]) -> list[tuple[_Lack, Rise]]:
        rises = (cases[lack.since_minor].rise(lack.ids, test_count, ALWAYS) for lack in own)
        return [(lack, rise) for lack, rise in zip(own, rises, strict=True) if rise]

    def lacking(lack: _Lack, rise: Rise) -> list[Row]:
        return able[lack.since_minor].among(lack.ids, rise.onset)

    lost, unexplained = losses(lacks, able), able
    while lost:
        lost_count = sum(len(lack.names) for lack, _ in lost)
        (first, rise), *later = lost
        affected = lacking(first, rise)
        struck = {row["id"] for row in affected}
        unexplained = {minor: cases.without(struck) for minor, cases in unexplained.items()}
        still = [lack for lack, _ in losses([lack for lack, _ in later], unexplained)]
        lost = [
            (lack, own)
            for lack, own in later
            if lack in still
            or not begins_with(lacking(lack, own)[0]["night"], affected[0]["night"])
        ]
        follower_count = lost_count - sum(len(lack.names) for lack, _ in lost) - 1
        finding = _loss(first.names[0], rise, affected, follower_count)
        yield replace(finding, p_value=min(1, rise.p * test_count))


def _lacks_and_able(cohort: Cohort) -> tuple[list[_Lack], dict[int, Cases]]:
    """Of the milestones that three clusters and a tenth reached, in the baseline or before."""
    rows = [row for row in cohort.history if row["can_lack"]]
    bootstraps, ids = cohort.bootstraps.among(rows), np.array([row["id"] for row in rows], object)
    is_baseline = np.array([row["period"] == "baseline" for row in rows], bool)
    is_recent = np.array([row["period"] == "recent" for row in rows], bool)
    found: dict[tuple[int, bytes], _Lack] = {}
    for name in bootstraps.where(is_baseline).in_order():
        is_able, has_it = bootstraps.can_log(name), ~np.isnan(bootstraps.times(name))
        is_lacking, earlier = is_able & ~has_it, (is_able & is_baseline, is_able & ~is_recent)
        if is_lacking.any() and any(has_it[own].sum() >= max(3, own.sum() / 10) for own in earlier):
            key = since_minor(name), is_lacking.tobytes()
            if key not in found:
                found[key] = _Lack([], since_minor(name), ids[is_lacking].tolist())
            found[key].names.append(name)
    # Most cohorts have no version too old for any milestone, and then one set of cases does.
    oldest = np.nanmin(bootstraps.column("minor_version"), initial=np.inf)
    able = cache(partial(_able, cohort))
    return list(found.values()), {minor: able(max(minor, oldest)) for minor, _ in found}


def _able(cohort: Cohort, since_minor: float) -> Cases:
    """At a gate, what the baseline always reaches is not put in doubt by its crashes."""
    rows = [
        row
        for row in cohort.history
        if row["can_lack"]
        and row["minor_version"] is not None
        and row["minor_version"] >= since_minor
        and not (cohort.is_gate and row["period"] == "baseline" and row["fatal_run_id"])
    ]
    return Cases.of(rows, is_gate=cohort.is_gate)


def _loss(name: str, rise: Rise, lacking: list[Row], follower_count: int) -> Finding:
    detail = (
        f"{rise.count - rise.bad} of {rise.count} recent clusters reached {name}, "
        f"against {rise.old_count - rise.old_bad} of {rise.old_count} before"
    )
    if follower_count:
        detail += f"; {follower_count} more {'is' if follower_count == 1 else 'are'} lost with it"
    finding = _of_rise("missing", name, rise, lacking, detail)
    return replace(finding, values=(1 - rise.old_share, 1 - rise.share), run_id=lacking[-1]["id"])


def _first_loss(lacks: list[_Lack], able: dict[int, Cases]) -> Iterator[NotJudged]:
    """One night's few clusters are no proof, but nor is it true that nothing broke."""
    for lack in lacks:
        cases = able[lack.since_minor]
        if cases.earlier_count < LEAST_BASELINE:
            continue
        lacking = cases.among(lack.ids, cases.first_recent)
        old_count = len(cases.among(lack.ids, 0)) - len(lacking)
        is_rare = old_count <= (cases.earlier_count / 10 if lacking == cases.recent else 0)
        if lacking and is_rare and not is_one_change(lacking):
            yield NotJudged(
                "missing",
                f"{len(lacking)} of {len(cases.recent)} recent clusters did not reach "
                f"{lack.names[0]}, which can be chance; a night or two more will tell",
            )
            return


def new_messages(cohort: Cohort) -> Iterator[Outcome]:
    """The gravest come first."""
    clusters = cohort.clusters
    for row in cohort.messages:
        prints = {each["id"]: each for each in row["prints"]}
        if not (clusters.rows and (recent := clusters.among(prints, clusters.first_recent))):
            continue
        onset = min(clusters.index(row["first_night"]), clusters.first_recent)
        printers, count = clusters.among(prints, onset), len(clusters.since(onset))
        old_count = len(clusters.rows) - count
        is_first_night = onset == clusters.first_recent
        is_new = old_count >= LEAST_BASELINE if is_first_night else _stands(clusters, prints, onset)
        if is_new and not is_one_change(printers):
            example = prints[recent[0]["id"]]
            yield Finding(
                "new_message",
                row["subject"],
                (0, len(printers)),
                "runs",
                (old_count, count),
                f"{len(printers)} of {count} recent clusters print a new {row['severity']} "
                f"message: {shortened(row['subject'])}",
                example["run_id"],
                example["seq"],
                since=printers[0]["started_at"].date(),
                onset=printers[0]["night"],
                affected=printers,
            )


def _stands(clusters: Cases, printer_ids: Collection[str], onset: int) -> bool:
    """A rare message can skip the baseline's first nights by chance, and is no news for that."""
    if clusters.is_gate or not onset:
        return False
    printers = clusters.by_night(printer_ids)
    nights = split(printers.clip(max=1), clusters.counts.clip(max=1), onset)
    if nights.share == 1 and onset >= LEAST_QUIET_NIGHTS:
        return True
    return min(nights.p, split(printers, clusters.counts, onset).p) < ALPHA


def over_budget(cohort: Cohort) -> Iterator[Outcome]:
    owing: dict[tuple[str, float], list[Row]] = {}  # by milestone and limit
    for job, rows in cohort.bootstraps_by_job.items():
        for budget in cohort.config.of_job(job).budgets.items():
            owing.setdefault(budget, []).extend(rows)
    for (name, limit), rows in sorted(owing.items()):
        yield from _over(cohort, name, limit, rows)


def _over(cohort: Cohort, name: str, limit: float, rows: list[Row]) -> Iterator[Outcome]:
    clusters, own = cohort.clusters, cohort.bootstraps.among(rows)
    ids, times = [row["id"] for row in rows], own.times(name)
    reached = {key for key, seconds in zip(ids, times, strict=True) if not np.isnan(seconds)}
    # One that never got there is over its budget once it has logged for that long.
    waited = np.where(np.isnan(times), own.column("whole_s") * own.can_log(name), times)
    over = {key: float(s) for key, s in zip(ids, waited, strict=True) if s > limit}
    recent_ids = {row["id"] for row in clusters.recent}.intersection(ids)
    jobs = {row["job"] for row in rows}
    is_general = all(name not in cohort.config.jobs.get(job or "", Job()).budgets for job in jobs)
    if is_general and not reached and len(rows) > len(recent_ids):
        over = {}  # the budget is meant for other jobs
    count, late = len(recent_ids & {*reached, *over}), clusters.among(over, clusters.first_recent)
    if not count:
        yield NotJudged("budget", f"no recent cluster reached {name}")
    if not late or is_one_change(late):
        return
    worst = max((row["id"] for row in late), key=over.__getitem__)
    detail = f"{len(late)} of {count} recent clusters "
    if never := sum(row["id"] not in reached for row in late):
        detail += f"were without {name} after its budget of {limit:g} s; "
        detail += f"in {never} it never came, though the log went on"
    else:
        detail += f"reached {name} after its budget of {limit:g} s, "
        detail += f"the slowest at {over[worst]:.1f} s"
    onset, by_night = clusters.first_recent, clusters.by_night(over)
    while onset and by_night[onset - 1] and not clusters.is_gate:
        onset -= 1
    affected = clusters.among(over, onset)
    yield Finding(
        "budget",
        name,
        (limit, over[worst]),
        "s",
        (len(reached - recent_ids), count),
        detail,
        worst,
        milestone=name,
        since=affected[0]["started_at"].date(),
        onset=affected[0]["night"],
        affected=affected,
    )


def no_runs(cohort: Cohort, selection: Selection) -> Iterator[Outcome]:
    silence = cohort.silence
    builds = [row for row in cohort.recent_builds if row["outcome"] not in ("aborted", "running")]
    failed = sum(row["outcome"] == "failed" for row in builds)
    if not silence or not silence["is_due"] or _has_moved(silence, selection):
        return
    if silence["is_retired"] and not failed:
        return
    if silence["is_running"]:
        yield NotJudged("all", "the recent builds have not ended, and have no log yet")
        return
    detail = f"no run has started since {selection.recent_from:%Y-%m-%d %H:%M} UTC"
    if builds:
        detail += f", though there are recent builds ({failed} of {len(builds)} failed)"
    detail += f"; {newest_run(silence)}"
    count = cohort.runs["baseline"]["run_count"]
    yield Finding("no_runs", "runs", (count, 0), "runs", (count, 0), detail, silence["run_id"])


def is_pause(silence: Row | None, selection: Selection) -> bool:
    """Whether the findings of the cohort's last night still stand, as over a weekend."""
    if not silence or _has_moved(silence, selection):
        return False
    longest = timedelta(days=selection.baseline_days)
    return bool(selection.recent_end - silence["newest_at"] < longest)


def newest_run(silence: Row) -> str:
    newest = silence["newest_at"]
    return (
        f"the newest run started at {newest:%Y-%m-%d %H:%M} UTC, "
        f"and --until {newest:%Y-%m-%d} would judge it"
    )


def _has_moved(silence: Row, selection: Selection) -> bool:
    """To another version or host, where those make cohorts."""
    return bool(silence["job_goes_on"] and set(selection.by) & set(RUN_COLUMNS))
