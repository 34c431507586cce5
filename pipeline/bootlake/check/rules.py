"""The rules for `fatal`, `failing`, `missing`, `new_message` and `budget`."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bootlake.check.cohorts import Cohort
from bootlake.check.finding import (
    Finding,
    NotJudged,
    Outcome,
    begins_with,
    counted,
    shortened,
    too_few,
)
from bootlake.check.rises import ALPHA, LEAST_BASELINE, RARE, Cases, Rise, is_one_change, split
from bootlake.check.statistics import Flags
from bootlake.config import Job
from bootlake.schema import Row

ALWAYS = 5  # clusters, to say at a gate that a milestone is always reached
LEAST_QUIET_NIGHTS = 3
STREAK = 5  # builds that fail in a row, or clusters that die, are a finding whatever came before


def fatal(cohort: Cohort) -> Iterator[Outcome]:
    clusters, ids = cohort.survivals, cohort.crashed
    if cohort.is_gate:
        rise = clusters.at_a_gate(ids, RARE)
    else:
        # In some jobs a server's first start always fails, and its second does not.
        dead = {row["id"] for row in cohort.history if row["is_fatal"] and not row["change"]}
        rise = clusters.rise(ids) or _streak(clusters, dead & ids)
    if rise:
        crashed = clusters.from_night(ids, rise.night)
        detail = (
            f"in {rise.bad} of {rise.count} recent clusters a server ended fatally, "
            f"{_against(rise.old_bad, rise)}"
        )
        finding = _of_rise("fatal", "runs", rise, crashed, detail)
        yield replace(finding, run_id=crashed[-1]["fatal_run_id"])


def failing(cohort: Cohort) -> Iterator[Outcome]:
    builds, failed_ids = cohort.builds, cohort.failed_build_ids
    of_merged_work = failed_ids - {row["id"] for row in cohort.every_build if row["change"]}
    if rise := builds.rise(failed_ids) or _streak(builds, of_merged_work):
        failed = builds.from_night(failed_ids, rise.night)
        detail = f"{rise.bad} of {rise.count} recent builds failed, {_against(rise.old_bad, rise)}"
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


def _streak(cases: Cases, bad_ids: set[str]) -> Rise | None:
    """One that passes now and then does not make a broken job sound."""
    found = cases.streak(bad_ids)
    return cases.mostly(bad_ids) or (found if found and found.count >= STREAK else None)


def _against(old: int, rise: Rise) -> str:
    return f"against {old} of {rise.old_count} before" if rise.old_count else "with no earlier ones"


def _of_rise(kind: str, subject: str, rise: Rise, bad: list[Row], detail: str) -> Finding:
    return Finding(
        kind,
        subject,
        (rise.old_share, rise.share),
        "share",
        (rise.old_count, rise.count),
        detail,
        p_value=rise.p if rise.old_count else None,
        since=bad[0]["started_at"].date(),
        onset=bad[0]["night"],
        affected=bad,
    )


class _Lack(NamedTuple):
    """Milestones that just the same clusters lack, in their usual order."""

    names: list[str]
    able: bytes  # which bootstraps could log them
    ids: list[str]  # the bootstraps of the history that could log them, and did not


def missing(cohort: Cohort) -> Iterable[Outcome]:
    lacks, able = _lacks_and_able(cohort)
    return list(_losses(cohort, lacks, able)) or (
        () if cohort.is_gate else _first_loss(lacks, able)
    )


def nights_of_losses(cohort: Cohort) -> set[int]:
    """The nights since a loss that stands began, and those of one that was fixed of late."""
    if cohort.is_gate:  # what the change does has no say
        stored = [row for row in cohort.cases if row["period"] != "recent"]
        cohort = replace(cohort, is_gate=False, cases=stored)
    lacks, able = _lacks_and_able(cohort)
    nights = {row["night"] for row in cohort.history}
    spans = [(each.onset, max(nights)) for each in _losses(cohort, lacks, able)]
    for lack in lacks:
        cases = able[lack.able]
        lacking = cases.by_night(lack.ids)
        is_bad = lacking >= cases.counts / 2
        ends = np.flatnonzero(is_bad[:-1] & ~is_bad[1:])
        # A few that lack it do not take it out of the chain.
        if lacking.sum() > len(cases.rows) / 10 and len(ends):
            last = cases.nights[ends[-1]]
            then = Cases.of(row for row in cases.whole.rows if row["night"] <= last)
            if rise := then.rise(lack.ids):
                spans.append((rise.night, last))
    return {night for night in nights if any(first <= night <= last for first, last in spans)}


def _losses(cohort: Cohort, lacks: list[_Lack], able: dict[bytes, Cases]) -> Iterator[Finding]:
    """What is lost with an earlier milestone is not named."""
    ids = frozenset(row["id"] for row in cohort.clusters.rows)
    test_count = len({ids.intersection(lack.ids) for lack in lacks} - {frozenset()})

    hung = set[str]()
    if cohort.is_gate:
        recent = cohort.bootstraps.of_period("recent")
        hung = {row["id"] for row in recent.lacking(*cohort.last_ends)}

    def rise_of(lack: _Lack, cases: Cases) -> Rise | None:
        if not cohort.is_gate:
            return cases.rise(lack.ids, test_count)
        # A job has many milestones that a healthy cluster skips now and then.
        rare = ALPHA if hung.isdisjoint(lack.ids) else RARE
        return cases.at_a_gate(lack.ids, rare, ALWAYS, test_count)

    def losses(own: list[_Lack], cases: dict[bytes, Cases]) -> list[tuple[_Lack, Rise]]:
        rises = (rise_of(lack, cases[lack.able]) for lack in own)
        return [(lack, rise) for lack, rise in zip(own, rises, strict=True) if rise]

    def lacking(lack: _Lack, rise: Rise) -> list[Row]:
        return able[lack.able].from_night(lack.ids, rise.night)

    lost, unexplained = losses(lacks, able), able
    while lost:
        lost_count = sum(len(lack.names) for lack, _ in lost)
        (first, rise), *later = lost
        affected = lacking(first, rise)
        struck = {row["id"] for row in affected}
        unexplained = {key: cases.without(struck) for key, cases in unexplained.items()}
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


def _lacks_and_able(cohort: Cohort) -> tuple[list[_Lack], dict[bytes, Cases]]:
    """Of the milestones that three clusters and a tenth reached, in the baseline or before."""
    bootstraps = cohort.whole_bootstraps
    ids = np.array([row["id"] for row in bootstraps.rows], object)
    is_baseline, is_recent = bootstraps.column("is_baseline"), bootstraps.column("is_recent")
    found: dict[tuple[bytes, bytes], _Lack] = {}
    able: dict[bytes, Cases] = {}
    for name in bootstraps.where(~is_recent).in_order():
        is_able, has_it = bootstraps.can_log(name), ~np.isnan(bootstraps.times(name))
        is_lacking, earlier = is_able & ~has_it, (is_able & is_baseline, is_able & ~is_recent)
        is_known = any(has_it[own].sum() >= max(3, own.sum() / 10) for own in earlier)
        if (is_lacking & (is_baseline | is_recent)).any() and (is_known or _was_usual(has_it)):
            own, key = is_able.tobytes(), is_lacking.tobytes()
            if (own, key) not in found:
                found[own, key] = _Lack([], own, ids[is_lacking].tolist())
            found[own, key].names.append(name)
            able[own] = able.get(own) or _able(cohort, bootstraps.where(is_able).rows)
    return list(found.values()), able


def _was_usual(has_it: Flags) -> bool:
    """For a while, however long ago."""
    counts = has_it.cumsum()
    return bool((counts[LEAST_BASELINE:] - counts[:-LEAST_BASELINE] >= 0.8 * LEAST_BASELINE).any())


def _able(cohort: Cohort, rows: list[Row]) -> Cases:
    """At a gate, what the baseline always reaches is not put in doubt by its crashes."""
    if cohort.is_gate:
        rows = [row for row in rows if not (row["period"] == "baseline" and row["fatal_run_id"])]
    return Cases.of(rows, is_gate=cohort.is_gate)


def _loss(name: str, rise: Rise, lacking: list[Row], follower_count: int) -> Finding:
    detail = (
        f"{rise.count - rise.bad} of {rise.count} recent clusters reached {name}, "
        f"{_against(rise.old_count - rise.old_bad, rise)}"
    )
    if follower_count:
        verb = "is" if follower_count == 1 else "are"
        detail += f"; {counted(follower_count, 'more milestone')} {verb} lost with it"
    finding = _of_rise("missing", name, rise, lacking, detail)
    return replace(finding, values=(1 - rise.old_share, 1 - rise.share), run_id=lacking[-1]["id"])


def _first_loss(lacks: list[_Lack], able: dict[bytes, Cases]) -> Iterator[NotJudged]:
    """One night's few clusters are no proof, but nor is it true that nothing broke."""
    for lack in lacks:
        cases = able[lack.able]
        if cases.earlier_count < LEAST_BASELINE:
            continue
        lacking = cases.among(lack.ids, cases.first_recent)
        if not lacking or is_one_change(lacking):
            continue
        if cases.recent_rises(lack.ids)[0].old_share <= (RARE if lacking == cases.recent else 0):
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
    if not cohort.config.named_milestones:
        return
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
    is_of_late = not reached.isdisjoint(row["id"] for row in clusters.rows)
    if is_general and not is_of_late and len(rows) > len(recent_ids):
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
    whole = clusters.whole
    onset, by_night, timed = whole.first_recent, whole.by_night(over), whole.by_night(reached)
    # A night on which no cluster got there says nothing either way.
    while onset and (by_night[onset - 1] or not timed[onset - 1]) and not clusters.is_gate:
        onset -= 1
    affected = whole.among(over, onset)
    yield Finding(
        "budget",
        name,
        (limit, over[worst]),
        "s",
        (len(reached.intersection(row["id"] for row in clusters.rows) - recent_ids), count),
        detail,
        worst,
        milestone=name,
        since=affected[0]["started_at"].date(),
        onset=affected[0]["night"],
        affected=affected,
    )
