"""Find the run or the build that a user means."""

from typing import NamedTuple

from bootlake.errors import UsageError
from bootlake.query.session import Session
from bootlake.schema import Row

_CANDIDATES_SHOWN = 10
# Each gives the best matches only. What the filters leave, and what is exact, goes before the rest.
_RUNS = """
WITH matches AS (
    SELECT run_id, run_name, started_at, run_id = $1 OR run_name = $1 AS exact,
        _is_chosen(stored_runs) AND _is_shown(started_at) AS is_chosen
    FROM stored_runs WHERE starts_with(run_id, $1) AND length($1) > 5 OR contains(run_name, $1)
)
SELECT run_id AS id, run_name AS name, started_at, exact FROM matches
QUALIFY rank() OVER (ORDER BY is_chosen DESC, exact DESC) = 1
ORDER BY name, started_at
"""
_BUILDS = """
SELECT build_id AS id, _build_title(job, build) AS name, started_at,
    coalesce($1 IN (build_id, build, job || '/' || build), false) AS exact
FROM stored_builds
WHERE exact OR starts_with(build, $1) OR starts_with(build_id, $1) AND length($1) > 5
    OR starts_with(job || '/' || build, $1) AND length($1) > length(job) + 6
QUALIFY rank() OVER (ORDER BY exact DESC, _is_shown(started_at) AND _is_chosen({
    'started_at': started_at, 'labels': labels, 'version': NULL, 'minor_version': NULL, 'host': NULL
}) DESC) = 1
ORDER BY name, started_at
"""
_RUNS_OF_BUILD = "SELECT run_id FROM stored_runs WHERE build_id = $1 ORDER BY started_at, run_id"


class Named(NamedTuple):
    run_ids: list[str]  # the run, or all those of the build
    build_id: str | None = None  # if it is a build that was named


def find(session: Session, text: str) -> Named:
    """A run by its id or any part of its name, else a build by its id or the start of that."""
    runs = session.rows(_RUNS, text)
    builds = session.rows(_BUILDS, text) if text else []
    if len(builds) == 1:
        rows = session.rows(_RUNS_OF_BUILD, builds[0]["id"])
        own = [row["run_id"] for row in rows]
        # A path holds its build's id, so the name of a build's only run fits too.
        is_meant = builds[0]["exact"] or own == [run["id"] for run in runs]
        if len(runs) != 1 or (is_meant and not runs[0]["exact"]):
            return Named(own, builds[0]["id"])
    if len(runs) == 1:
        return Named([runs[0]["id"]])
    if len(builds) > 1:
        raise _ambiguous(text, "builds", builds, "give an id, or JOB/BUILD")
    if runs:
        raise _ambiguous(text, "runs", runs, "give an id, or more of the name")
    raise UsageError(
        f"no run has the id or a name with '{text}', and no build's id starts so",
        "`bootlake query run_summary` lists them",
    )


def _ambiguous(text: str, what: str, found: list[Row], help: str) -> UsageError:
    lines = [
        f"  {each['id']}  {each['started_at']:%Y-%m-%d %H:%M}  {each['name']}"
        for each in found[:_CANDIDATES_SHOWN]
    ]
    more = ["  ..."] if len(found) > _CANDIDATES_SHOWN else []
    return UsageError("\n".join([f"{len(found)} {what} match '{text}':", *lines, *more]), help)
