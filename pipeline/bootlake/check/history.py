"""Narrow a session to the days that `check` looks at, so that older ones cost next to nothing."""

from collections.abc import Collection
from dataclasses import replace

from bootlake.query import catalogue
from bootlake.query.selection import moment
from bootlake.query.session import Session


def narrow_to_history(session: Session, jobs: Collection[str | None] = ()) -> None:
    """A retired cohort is left out, unless it is of one of `jobs`. None stands for all."""
    day = session.run(catalogue.shipped("check")["horizon"], {"jobs": list(jobs)}).item()
    if day:
        since = max(filter(None, [session.selection.since, moment(day)]))
        session.select(replace(session.selection, since=since))
