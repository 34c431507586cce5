"""The cause that the clusters of a `slower` or `missing` finding share, if they share one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from bootlake.check.outcomes import Finding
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


def _with_cause(finding: Finding, delays: list[Row]) -> Finding:
    named = [each for each in delays if each["cause"] != "unknown"]
    # A disk that is slow shows as one only in the clusters where a sync passed 1 s.
    if _commonest(named, "cause") is None:
        named = [r | {"cause": "etcd"} if r["cause"] == "etcd_disk" else r for r in named]
    cause = _commonest(named, "cause")
    own = [each for each in named if each["cause"] == cause]
    if cause is None or len(own) < len(delays) / 2:
        return finding
    culprit = _commonest(own, "culprit")
    is_shown = sum(each["certainty"] == "shown" for each in own) > len(own) / 2
    words = " ".join(filter(None, [cause, culprit]))
    if timed := [each for each in own if each["explained_s"] is not None]:
        explained_s, lost_s = (median(r[name] for r in timed) for name in ("explained_s", "lost_s"))
        words += f", {explained_s:.1f} of the {lost_s:.1f} s"
    words += f" ({'shown' if is_shown else 'likely'}, in {len(own)} of {len(delays)} clusters)"
    return replace(finding, cause=cause, culprit=culprit, why=words)


def _commonest(rows: list[Row], column: str) -> str | None:
    counts = Counter[str | None](row[column] for row in rows)
    return next((value for value, n in counts.items() if n >= _AGREEING * len(rows)), None)
