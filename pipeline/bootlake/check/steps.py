"""The steps that have become slower where no phase shows it, and those that make builds fail.

A step is judged like a phase, with those of one name in one stage added up. A job has hundreds, so
more is asked of them. One that a slow phase already shows is no finding of its own.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median

from bootlake.check.causes import CLUSTERS_ASKED
from bootlake.check.chain import Phase, median_of
from bootlake.check.cohorts import Cohort
from bootlake.check.finding import Finding, Found, place
from bootlake.check.slower import finding_of
from bootlake.facts.waits import WAITING_WORDS
from bootlake.query.session import Session
from bootlake.schema import Row

# Among hundreds of steps, one stalls every night. And one in seven would be a lucky spell.
_LEAST_CLUSTERS, _LEAST_RATIO = 3, 1.25
_TOGETHER = 3  # so many steps that slow down on one night have one cause, such as their hosts


def slower_steps(cohort: Cohort, of_phases: Sequence[Finding]) -> Iterator[Finding]:
    """The one that has lost most comes first."""
    steps, found = cohort.steps, []
    for column, change in steps.steps.items() if steps.all else ():
        phase = steps.all[column]
        own = replace(finding_of(cohort, phase, change), step=cohort.usual_steps[phase]["title"])
        is_clear = cohort.is_gate or len(change.now) >= _LEAST_CLUSTERS
        if is_clear and own.values[1] >= _LEAST_RATIO * own.values[0]:
            is_new = not _is_shown_by_phases(cohort, phase, own, of_phases)
            found += [own] if is_new and not _only_waits_longer(cohort, phase, own) else []
    found.sort(key=lambda each: each.values[0] - each.values[1])
    while found:
        first, *others = found
        alike = [each for each in others if abs(each.onset - first.onset) <= 1]
        alike = alike if len(alike) >= _TOGETHER - 1 else []
        yield replace(first, followers=alike, milestone=None)
        found = [each for each in others if each not in alike]


def _only_waits_longer(cohort: Cohort, step: Phase, own: Finding) -> bool:
    """A step that waits gets slower when the ones before it get quicker."""
    usual = cohort.usual_steps[step]
    if not (usual["from_s"] and (usual["has_retries"] or WAITING_WORDS.search(usual["title"]))):
        return False
    before, now = (
        median_of(usual["starts"][cohort.bootstraps.among(rows).places]) or 0
        for rows in (cohort.steps.usual(step).rows, own.affected)
    )
    return before > 0 and before - now >= (own.values[1] - own.values[0]) / 2


def _is_shown_by_phases(
    cohort: Cohort, step: Phase, own: Finding, of_phases: Sequence[Finding]
) -> bool:
    usual, medians = cohort.usual_steps[step], cohort.phases.usual().medians
    if usual["from_s"] is None:  # of kubetest2's, only `Up` makes the cluster
        return usual["title"] == "Up" and bool(of_phases)
    for each in of_phases:
        assert each.phase
        from_s, to_s = (medians.get(name, 0) for name in each.phase)
        is_of_all = each.phase not in cohort.phases.all
        if each.affected_ids & own.affected_ids and (
            (from_s <= usual["to_s"] and usual["from_s"] <= to_s)
            or (is_of_all and abs(each.onset - own.onset) <= 1)
        ):
            return True
    return False


def with_step_causes(session: Session, cohorts: Mapping[str, Cohort], found: Found) -> Found:
    """For the findings that are about a step, and for `failing`."""
    failed = {}
    if any(each.finding == "failing" for _, each in found):
        failed = session.frame("FROM _failed_steps").rows_by_key(
            "build_id", named=True, unique=True, include_key=True
        )

    def with_cause(cohort: Cohort, finding: Finding) -> Finding:
        if finding.finding == "failing":
            return _with_failed_step(finding, failed)
        is_of_step = finding.phase and finding.phase.is_step
        return _with_slow_part(session, cohort, finding) if is_of_step else finding

    return [(name, with_cause(cohorts[name], each)) for name, each in found]


def _with_failed_step(finding: Finding, failed: Mapping[str, Row]) -> Finding:
    builds = finding.affected[-CLUSTERS_ASKED:]
    steps = [failed[row["id"]] for row in builds if row["id"] in failed]
    if not steps:
        return finding
    titles = Counter(row["title"] for row in steps).most_common()
    title, count = titles[0]
    if count <= len(builds) / 2:
        listed = ", ".join(f'{count} in "{title}"' for title, count in titles[:3])
        return replace(finding, evidence=f"The builds do not fail in one step: {listed}.")
    latest = [row for row in steps if row["title"] == title][-1]
    return replace(
        finding,
        cause="step",
        culprit=title,
        step=title,
        why=f"step {title} (shown, in {count} of {len(builds)} builds)",
        evidence=f'The step "{title}" failed'
        + (f": {latest['error']}" if latest["error"] else "."),
        evidence_at=place(latest),
        build_id=latest["build_id"],
    )


def _with_slow_part(session: Session, cohort: Cohort, finding: Finding) -> Finding:
    """The cause is the step itself, unless a pull or a pod in it has lost most of the time."""
    assert finding.phase
    usual = cohort.steps.usual(finding.phase).rows
    sides = [[row["id"] for row in rows[-CLUSTERS_ASKED:]] for rows in (usual, finding.affected)]
    parts = session.frame(
        "FROM _parts_of_step($1::VARCHAR, $2::VARCHAR[])",
        finding.step,
        [*sides[0], *sides[1], finding.run_id],
    ).rows_by_key(["activity", "name"], named=True, include_key=True)

    def medians(rows: list[Row]) -> list[float]:
        seconds = {row["cluster_id"]: row["seconds"] for row in rows}
        return [median(seconds.get(key, 0) for key in side) for side in sides]

    def growth(rows: list[Row]) -> float:
        before, now = medians(rows)
        return now - before

    (before, now), cause, culprit = finding.values, "step", finding.step
    rows = max(parts.values(), key=growth, default=[])
    words, lost_s = f'The step "{finding.step}"', now - before
    # If the step's own time has shrunk instead, then a new kind of log has only renamed it.
    own_growth = growth(parts.get(("step", finding.step), []))
    explains_most = rows and growth(rows) + min(own_growth, 0) >= lost_s / 2
    if explains_most and rows[0]["activity"] != "control_plane":
        cause = rows[0]["activity"]
        culprit = next(x for x in rows if x["cluster_id"] in sides[1])["subject"]
    else:
        rows = parts.get(("step", finding.step), [])
    if cause != "step":
        (before, now), words = medians(rows), f"In it, {cause} {culprit}"
    example = next((row for row in rows if row["cluster_id"] == finding.run_id), None)
    return replace(
        finding,
        cause=cause,
        culprit=culprit,
        why=f"{cause} {culprit} (shown, in {len(sides[1])} of {len(sides[1])} clusters)",
        evidence=f"{words} took {now:.1f} s, and usually takes {before:.1f} s.",
        evidence_at=place(example) if example else None,
        shown_at={key: example[key] for key in ("path", "line_number")} if example else {},
    )
