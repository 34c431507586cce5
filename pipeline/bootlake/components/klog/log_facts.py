"""What is known of logs from outside their text, as frames."""

from collections.abc import Sequence

import polars as pl

from bootlake.schema import FLAG, INTEGER, TEXT, TIME
from bootlake.wrappers.families import Family

_COLUMNS = {
    "log": INTEGER,
    "program": TEXT,
    "in_journal": FLAG,
    "one_process": FLAG,
    "flattened": FLAG,
    "family": TEXT,
    "named": FLAG,
    "path": TEXT,
    "bundle_date": TIME,
    "printed_dates": pl.List(pl.Date),
    "build": TEXT,
    "sidecar_date": TIME,
    "build_ended_at": TIME,
    "modified_at": TIME,
}


def log_facts(families: Sequence[Family]) -> pl.DataFrame:
    """One row for each log."""
    rows = []
    for family in families:
        file = family.newest.file
        rows += [
            {
                "log": log.number,
                "program": log.program,
                "in_journal": log.in_journal,
                "one_process": log.one_process,
                "flattened": log.flattened,
                "family": family.newest.source_id,
                "named": file.named,
                "path": file.path,
                "bundle_date": log.bundle_date,
                "printed_dates": log.printed_dates or None,
                "build": family.build.labels.get("build"),
                "sidecar_date": family.build.date,
                "build_ended_at": family.build.finished_at,
                "modified_at": file.modified_at,
            }
            for log in family.logs
        ]
    return pl.DataFrame(rows, _COLUMNS)


def file_ids(families: Sequence[Family]) -> pl.DataFrame:
    """One row for each `file` of each `family`, with its `source_id`."""
    rows = [
        (family.newest.source_id, place, source.source_id)
        for family in families
        for place, source in enumerate(family.sources)
    ]
    return pl.DataFrame(rows, {"family": TEXT, "file": INTEGER, "source_id": TEXT}, orient="row")
