"""The finding `budget`."""

from collections.abc import Iterator
from itertools import groupby

from bootlake.check.cases import Cases, is_one_change
from bootlake.check.cohorts import Cohort
from bootlake.check.outcomes import Finding, NotJudged, Outcome
from bootlake.schema import Row


def over_budget(cohort: Cohort) -> Iterator[Outcome]:
    by_budget = groupby(cohort.budgets, lambda row: (row["subject"], row["limit_s"]))
    for (name, limit), rows in by_budget if cohort.clusters.rows else ():
        yield from _judged(cohort.clusters, name, limit, {row["id"]: row for row in rows})


def _judged(clusters: Cases, name: str, limit: float, times: dict[str, Row]) -> Iterator[Outcome]:
    recent_ids = {row["id"] for row in clusters.recent} & times.keys()
    reached = {key for key, row in times.items() if row["is_reached"]}
    over = {key for key, row in times.items() if (row["time_s"] or 0) > limit}
    is_general = all(row["is_general"] for row in times.values())
    if is_general and not reached and len(times) > len(recent_ids):
        over = set()  # the budget is meant for other jobs
    count, late = len(recent_ids & (reached | over)), clusters.among(over, clusters.first_recent)
    if not count:
        yield NotJudged("budget", f"no recent cluster reached {name}")
    if not late or is_one_change(late):
        return
    worst = max((times[row["id"]] for row in late), key=lambda row: row["time_s"])
    detail = f"{len(late)} of {count} recent clusters "
    if never := sum(row["id"] not in reached for row in late):
        detail += f"were without {name} after its budget of {limit:g} s; "
        detail += f"in {never} it never came, though the log went on"
    else:
        detail += f"reached {name} after its budget of {limit:g} s, "
        detail += f"the slowest at {worst['time_s']:.1f} s"
    onset, by_night = clusters.first_recent, clusters.by_night(over)
    while onset and by_night[onset - 1] and not clusters.is_gate:
        onset -= 1
    affected = clusters.among(over, onset)
    yield Finding(
        "budget",
        name,
        (limit, worst["time_s"]),
        "s",
        (len(reached - recent_ids), count),
        detail,
        worst["run_id"],
        worst["seq"],
        since=affected[0]["started_at"].date(),
        onset=affected[0]["night"],
        affected=affected,
    )
