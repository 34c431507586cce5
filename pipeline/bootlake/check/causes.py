"""The cause that the clusters of a finding share, if they share one, and what shows it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from bootlake.check.outcomes import Finding, place
from bootlake.query import catalogue
from bootlake.query.session import Session
from bootlake.schema import Row

_CLUSTERS_ASKED = 15  # the latest of those that show the finding, and as many from before
_AGREEING = 0.8  # of the clusters whose logs name any cause
_PARAMETERS = ("findings", "run_ids", "are_affected", "from_milestones", "to_milestones")


def with_causes(session: Session, found: Sequence[Finding]) -> list[Finding]:
    """They are compared with the clusters from before, however long the finding has stood."""
    asked = [
        (number, row["id"], is_affected, *finding.phase)
        for number, finding in enumerate(found)
        if finding.phase
        for is_affected, rows in ((True, finding.affected), (False, finding.usual))
        for row in rows[-_CLUSTERS_ASKED:]
    ]
    if not asked:
        return list(found)
    given = dict(zip(_PARAMETERS, map(list, zip(*asked, strict=True)), strict=True))
    delays = session.run(catalogue.shipped("check")["causes"], given)
    by_finding = delays.rows_by_key("finding", named=True)
    return [_with_cause(each, by_finding.get(number, [])) for number, each in enumerate(found)]


def with_end_causes(session: Session, found: Sequence[Finding]) -> list[Finding]:
    """A `fatal` finding gets the words with which its servers ended."""
    crashed = {
        number: [row["fatal_run_id"] for row in finding.affected[-_CLUSTERS_ASKED:]]
        for number, finding in enumerate(found)
        if finding.finding == "fatal"
    }
    if not crashed:
        return list(found)
    run_ids = [run_id for own in crashed.values() for run_id in own]
    ends = session.run(catalogue.shipped("check")["ends"], {"run_ids": run_ids})
    by_run = ends.rows_by_key("run_id", named=True, unique=True, include_key=True)
    return [
        _with_end_cause(each, [by_run[run] for run in crashed.get(number, []) if run in by_run])
        for number, each in enumerate(found)
    ]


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
