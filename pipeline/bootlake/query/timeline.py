"""What `show` shows: a run, or all the runs of a build, beside their cohort."""

from dataclasses import dataclass, replace

import polars as pl

from bootlake.query import catalogue, run_names
from bootlake.query.session import Session
from bootlake.schema import Row

_RUNS = """
SELECT runs.*, _run_title(runs) AS title, _members.is_failed_start
FROM runs LEFT JOIN _members USING (run_id)
WHERE list_contains($1, run_id) ORDER BY runs.started_at, run_id
"""
_BUILD = "SELECT *, _build_title(job, build) AS title FROM stored_builds WHERE build_id = $1"


@dataclass(frozen=True)
class Timeline:
    rows: pl.DataFrame
    runs: list[Row]
    build: Row | None  # the build that was named, or the run's

    @property
    def run(self) -> Row:
        """The run, or a build's first. It is empty for a build that left no log."""
        return self.runs[0] if self.runs else {}


def timeline(session: Session, name: str) -> Timeline:
    named, selection = run_names.find(session, name), session.selection
    # `--where job=b` asks to compare with that job, even if the run is of another.
    named_labels = [key for key, values in selection.where.items() if "*" not in "".join(values)]
    by = [label for label in selection.by if label not in named_labels]
    session.select(replace(selection, by=by, shown_runs=named.run_ids))
    runs = session.rows(_RUNS, named.run_ids, uses=("runs", "_members", "_run_title"))
    rows = session.run(catalogue.shipped("show")["timeline"], {"run_ids": named.run_ids})
    build_id = named.build_id or runs[0]["build_id"]
    builds = session.rows(_BUILD, build_id, uses=("stored_builds", "_build_title"))
    names = {run["run_id"]: run["run_name"] for run in runs}
    run_name = rows["run_id"].replace(names).alias("run_name")
    rows = rows.insert_column(1, run_name)
    return Timeline(rows, runs, builds[0] if builds else None)
