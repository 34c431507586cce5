"""The finding `missing`."""

from collections.abc import Iterator
from dataclasses import replace

from bootlake.check.cases import LEAST_BASELINE, Cases, is_one_change
from bootlake.check.cohorts import Cohort
from bootlake.check.failures import of_rise
from bootlake.check.outcomes import Finding, NotJudged, Outcome, begins_with
from bootlake.check.rises import Rise
from bootlake.schema import Row

ALWAYS = 5  # clusters, to say at a gate that a milestone is always reached


def missing(cohort: Cohort) -> Iterator[Outcome]:
    """The milestones come in their usual order. What is lost with an earlier one is not named."""
    able = {minor: _able(cohort, minor) for minor in {m["since_minor"] for m in cohort.milestones}}
    # Milestones that the same clusters lack are one test.
    ids = frozenset(row["id"] for row in cohort.clusters.rows)
    test_count = len(
        {ids.intersection(row["lacking"]) for row in cohort.milestones} - {frozenset()}
    )

    def losses(rows: list[Row], cases: dict[int, Cases]) -> list[tuple[Row, Rise]]:
        rises = (cases[r["since_minor"]].rise(r["lacking"], test_count, ALWAYS) for r in rows)
        return [(row, rise) for row, rise in zip(rows, rises, strict=True) if rise]

    lost, unexplained = losses(cohort.milestones, able), able
    if not lost:
        yield from _first_loss(cohort.milestones, able)
    while lost:
        (first, rise), *later = lost
        lacking = _lacking(first, rise, able)
        struck = {row["id"] for row in lacking}
        unexplained = {minor: cases.without(struck) for minor, cases in unexplained.items()}
        still = {row["subject"] for row, _ in losses([row for row, _ in later], unexplained)}
        lost = [
            (row, own)
            for row, own in later
            if row["subject"] in still
            or not begins_with(_lacking(row, own, able)[0]["night"], lacking[0]["night"])
        ]
        finding = _finding(first["subject"], rise, lacking, len(later) - len(lost))
        lacks = set(first["lacking"])
        usual = [row for row in able[first["since_minor"]].rows if row["id"] not in lacks]
        p_value, phase = min(1, rise.p * test_count), (None, first["subject"])
        yield replace(finding, p_value=p_value, phase=phase, usual=usual)


def _lacking(milestone: Row, rise: Rise, able: dict[int, Cases]) -> list[Row]:
    return able[milestone["since_minor"]].among(milestone["lacking"], rise.onset)


def _able(cohort: Cohort, since_minor: int) -> Cases:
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


def _finding(name: str, rise: Rise, lacking: list[Row], follower_count: int) -> Finding:
    detail = (
        f"{rise.count - rise.bad} of {rise.count} recent clusters reached {name}, "
        f"against {rise.old_count - rise.old_bad} of {rise.old_count} before"
    )
    if follower_count:
        detail += f"; {follower_count} more {'is' if follower_count == 1 else 'are'} lost with it"
    finding = of_rise("missing", name, rise, lacking, detail)
    return replace(finding, values=(1 - rise.old_share, 1 - rise.share), run_id=lacking[-1]["id"])


def _first_loss(milestones: list[Row], able: dict[int, Cases]) -> Iterator[NotJudged]:
    """One night's few clusters are no proof, but nor is it true that nothing broke."""
    for row in milestones:
        cases = able[row["since_minor"]]
        if cases.earlier_count < LEAST_BASELINE:
            continue
        lacking = cases.among(row["lacking"], cases.first_recent)
        old_count = len(cases.among(row["lacking"], 0)) - len(lacking)
        is_rare = old_count <= (cases.earlier_count / 10 if lacking == cases.recent else 0)
        if lacking and is_rare and not is_one_change(lacking):
            yield NotJudged(
                "missing",
                f"{len(lacking)} of {len(cases.recent)} recent clusters did not reach "
                f"{row['subject']}, which can be chance; a night or two more will tell",
            )
            return
