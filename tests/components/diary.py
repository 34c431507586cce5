"""The least that a component needs, for a made-up program that prints `diary <id> <time> <text>`.

The tests add this file to a copy of bootlake.
"""

import polars as pl

from bootlake.components.component import Component, Found, Refusal
from bootlake.schema import DIARIES, ENTRIES


class Diary(Component):
    name = "diary"
    runs, events, parser_version = DIARIES, ENTRIES, 1
    markers = (b"diary ",)

    def owns_program(self, name):
        return None

    def owns_path(self, path):
        return None

    def parser(self, year, zone):
        return DiaryParser()

    def deriver(self):
        return DiaryDeriver()


class DiaryParser:
    """Each log is one run."""

    def __init__(self):
        self._totals = []

    def records(self, excerpts, unfinished):
        rows = [
            (excerpt.log.number, *line.split(" ", 3)[1:])
            for excerpt in excerpts
            for line in excerpt.text.decode().splitlines()
            if line.startswith("diary ")
        ]
        schema = {"copy": pl.Int64} | dict.fromkeys(("log_id", "ts", "message"), pl.String)
        records = pl.DataFrame(rows, schema, orient="row")
        self._totals.append(records.group_by("copy", run_id="log_id").len("timed_count"))
        return records

    def runs(self, families):
        totals, self._totals = pl.concat(self._totals).group_by("copy", "run_id").sum(), []
        logs = [(log.number, each.newest.source_id) for each in families for log in each.logs]
        logs = pl.DataFrame(logs, {"copy": pl.Int64, "family": pl.String}, orient="row")
        runs = logs.join(totals, "copy").with_columns(
            flattened=False,
            tail_bytes=0,
            first_clock=None,
            year=2026,
            year_from=pl.lit("log"),
            utc_offset_s=0,
            zone_from=pl.lit("log"),
        )
        self._places = runs.select("copy", source_id="family")
        shares = runs.select("copy", source_id="family", record_count="timed_count", bare_count=0)
        notes = pl.DataFrame(schema={"family": pl.String, "note": pl.String})
        others = {each.newest.source_id for each in families} - set(runs["family"])
        return Found(runs, shares, notes, dict.fromkeys(others, Refusal("it has no diary entry")))

    def events(self, records):
        return records.join(self._places, "copy").with_columns(pl.col("ts").str.to_datetime())


class DiaryDeriver:
    def __init__(self):
        self._counts = []

    def add(self, events):
        self._counts.append(events.group_by("log_id").len("entry_count"))
        return {ENTRIES: ENTRIES.conform(events)}

    def catch_up(self):
        return {}

    def finish(self):
        return {}, pl.concat(self._counts).group_by("log_id").sum()
