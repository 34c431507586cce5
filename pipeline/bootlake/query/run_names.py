"""Find the run that a user means."""

from typing import TYPE_CHECKING

from bootlake.errors import UsageError
from bootlake.schema import Row

if TYPE_CHECKING:
    from bootlake.query.session import Session

_CANDIDATES_SHOWN = 10


def find_run(session: "Session", text: str) -> Row:
    """The run with this id, this name, or this in its name."""
    found = session.rows(
        "SELECT *, run_id = $1 OR run_name = $1 AS exact FROM runs"
        " WHERE starts_with(run_id, $1) AND length($1) > 5 OR contains(run_name, $1)"
        " QUALIFY exact OR NOT bool_or(exact) OVER () ORDER BY run_name, started_at",
        text,
        uses="runs",
    )
    if not found:
        raise UsageError(
            f"no run has the id or a name with '{text}'", "`bootlake query run_summary` lists them"
        )
    if len(found) > 1:
        lines = [
            f"  {run['run_id']}  {run['started_at']:%Y-%m-%d %H:%M}  {run['run_name']}"
            for run in found[:_CANDIDATES_SHOWN]
        ]
        more = ["  ..."] if len(found) > _CANDIDATES_SHOWN else []
        raise UsageError(
            "\n".join([f"{len(found)} runs match '{text}':", *lines, *more]),
            "give an id, or more of the name",
        )
    return found[0]
