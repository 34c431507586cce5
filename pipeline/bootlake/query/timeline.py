"""What `show` shows: a run, or all the runs of a build, beside their cohort."""

import json
from dataclasses import dataclass, replace

import polars as pl

from bootlake.query import run_names
from bootlake.query.session import Session
from bootlake.schema import Row

_RUNS = "SELECT *, _run_title(runs) AS title FROM runs ORDER BY started_at, run_id"
_BUILD = "SELECT *, _build_title(job, build) AS title FROM stored_builds WHERE build_id = $1"


@dataclass(frozen=True)
class Timeline:
    rows: pl.DataFrame
    runs: list[Row]
    build: Row | None  # the build that was named, or the run's
    path: pl.DataFrame  # for each phase, what its time went on
    stops: list[Row]  # the phases in which a log merely stops, if other logs show why
    failed_step: Row | None  # the one that made the build fail

    @property
    def run(self) -> Row:
        """The run, or a build's first. It is empty for a build that left no log."""
        return self.runs[0] if self.runs else {}


def timeline(session: Session, name: str) -> Timeline:
    named = run_names.find(session, name)
    show_only(session, named.run_ids)
    runs, is_delayed = session.rows(_RUNS), session.rows("FROM _passages WHERE is_delayed LIMIT 1")
    rows = session.frame(f"FROM _timeline('{'_delay_rows' if is_delayed else '_no_delay_rows'}')")
    builds = session.rows(_BUILD, named.build_id or runs[0]["build_id"])
    names = {run["run_id"]: run["run_name"] for run in runs}
    run_name = rows["run_id"].replace(names).alias("run_name")
    rows = rows.insert_column(1, run_name)
    build, steps = builds[0] if builds else None, []
    if build and build["outcome"] == "failed":
        steps = session.rows("FROM _failed_steps WHERE build_id = $1", build["build_id"])
    path = session.frame("FROM _named_paths")
    return Timeline(rows, runs, build, path, _stops(session, rows), steps[0] if steps else None)


def _stops(session: Session, rows: pl.DataFrame) -> list[Row]:
    asked = session.rows("FROM _stops") if "unobserved" in rows["what"] else []
    if not asked:
        return []
    causes = session.frame("FROM _causes_asked($1)", json.dumps(asked, default=str))
    return causes.filter(pl.col("cause") != "unknown").to_dicts()


def show_only(session: Session, run_ids: list[str]) -> None:
    # `--where job=b` asks to compare with that job, even if the run is of another.
    selection = session.selection
    named_labels = [key for key, values in selection.where.items() if "*" not in "".join(values)]
    by = [label for label in selection.by if label not in named_labels]
    # A build with no log names no run, and must not have all of them shown for that.
    session.select(replace(selection, by=by, named_runs=run_ids or [""]))
