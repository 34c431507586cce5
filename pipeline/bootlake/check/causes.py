"""The cause that the clusters of a finding share, if they share one, and what shows it."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from statistics import median

from bootlake.check.chain import Phase
from bootlake.check.cohorts import Cohort
from bootlake.check.finding import Finding, Found, place
from bootlake.query.session import Session
from bootlake.schema import Row

CLUSTERS_ASKED = 15  # the latest of those that show the finding
_AGREEING = 0.8  # of the clusters whose logs name any cause


def usual_phase(cohort: Cohort, phase: Phase) -> Row:
    """A phase as SQL needs it, to compare a cluster with the usual ones."""
    rows = cohort.phases.usual(phase).rows or [{"started_at": None}]
    return {
        "from_milestone": phase.start,
        "to_milestone": phase.end,
        "usual_s": cohort.usual_s(phase),
        "usual_from": rows[0]["started_at"],
        "usual_to": rows[-1]["started_at"],
    }


def with_causes(session: Session, cohorts: Mapping[str, Cohort], found: Found) -> Found:
    """Each of its clusters gets its cause just as in `delays`, though it may be less slow."""
    found = [
        (name, replace(each, phase=cohorts[name].phase_to(each.subject)))
        if each.finding == "missing"
        else (name, each)
        for name, each in found
    ]
    asked = {
        (name, each.phase, row["id"]): usual | {"cohort": name, "cluster_id": row["id"]}
        for name, each in found
        if each.phase
        and not each.phase.is_step
        and (usual := usual_phase(cohorts[name], each.phase))
        for row in each.affected[-CLUSTERS_ASKED:]
    }
    if not asked:
        return found
    delays = {
        (row["cohort"], Phase(row["from_milestone"], row["to_milestone"]), row["run_id"]): row
        for row in _causes_in(session, list(asked.values()))
    }

    def own(name: str, finding: Finding) -> list[Row]:
        keys = ((name, finding.phase, row["id"]) for row in finding.affected[-CLUSTERS_ASKED:])
        return [delays[key] for key in keys if key in delays]

    return [(name, _with_cause(each, own(name, each))) for name, each in found]


def _causes_in(session: Session, phases: list[Row]) -> list[Row]:
    return session.frame("FROM _causes_asked($1)", json.dumps(phases, default=str)).to_dicts()


def with_end_causes(session: Session, found: Found) -> Found:
    """A `fatal` finding gets the words with which its servers ended."""
    if not any(each.finding == "fatal" for _, each in found):
        return found
    crashes = session.frame("SELECT run_id, end_cause, last_words FROM _crashes")
    by_run = crashes.rows_by_key("run_id", named=True, unique=True)

    def own(finding: Finding) -> list[Row]:
        rows = finding.affected[-CLUSTERS_ASKED:] if finding.finding == "fatal" else ()
        return [by_run[row["fatal_run_id"]] for row in rows if row["fatal_run_id"] in by_run]

    return [(name, _with_end_cause(each, own(each))) for name, each in found]


def _with_end_cause(finding: Finding, ends: list[Row]) -> Finding:
    if not ends:
        return finding
    cause = _commonest(ends, "end_cause")
    if cause in (None, "other"):
        return replace(finding, evidence=f"The latest server ended with: {ends[-1]['last_words']}")
    own = [each for each in ends if each["end_cause"] == cause]
    return replace(
        finding,
        why=f"{cause} (shown, in {len(own)} of {len(ends)} clusters)",
        evidence=f"A server ended with: {own[-1]['last_words']}",
    )


def _with_cause(finding: Finding, delays: list[Row]) -> Finding:
    if not delays:
        return finding
    step, count = Counter(each["step"] for each in delays).most_common(1)[0]
    finding = replace(finding, step=step if count >= len(delays) / 2 else None)
    named = [each for each in delays if each["cause"] != "unknown"]
    # A disk that is slow shows as one only in the clusters where a sync passed 1 s.
    if _commonest(named, "cause") is None:
        named = [r | {"cause": "etcd"} if r["cause"] == "etcd_disk" else r for r in named]
    cause = _commonest(named, "cause")
    own = [each for each in named if each["cause"] == cause]
    if cause is None or len(own) < len(delays) / 2:
        return replace(finding, evidence=_why_unknown(finding, delays))
    culprit = _commonest(own, "culprit")
    is_shown = sum(each["certainty"] == "shown" for each in own) > len(own) / 2
    words = " ".join(filter(None, [cause, culprit]))
    if timed := [each for each in own if each["explained_s"] is not None]:
        explained_s, lost_s = (median(r[name] for r in timed) for name in ("explained_s", "lost_s"))
        words += f", {explained_s:.1f} of the {lost_s:.1f} s"
    words += f" ({'shown' if is_shown else 'likely'}, in {len(own)} of {len(delays)} clusters)"
    witness = _witness(finding, [each for each in own if culprit in (None, each["culprit"])])
    return replace(
        finding,
        cause=cause,
        culprit=culprit,
        why=words,
        evidence=witness["evidence"],
        evidence_at=place(witness) or None,
    )


def _why_unknown(finding: Finding, delays: list[Row]) -> str:
    causes = Counter(each["cause"] for each in delays)
    if set(causes) == {"unknown"}:
        return str(_witness(finding, delays)["evidence"])
    counts = ", ".join(f"{count} {cause}" for cause, count in causes.most_common())
    return f"The clusters do not agree on one: {counts}."


def _witness(finding: Finding, delays: list[Row]) -> Row:
    """The finding's example if it is among them, else the latest."""
    order = {row["id"]: number for number, row in enumerate(finding.affected)}
    return max(delays, key=lambda each: (each["run_id"] == finding.run_id, order[each["run_id"]]))


def _commonest(rows: list[Row], column: str) -> str | None:
    counts = Counter[str | None](row[column] for row in rows)
    return next((value for value, n in counts.items() if n >= _AGREEING * len(rows)), None)
