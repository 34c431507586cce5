"""Excerpts to events. Both programs write klog."""

from collections.abc import Sequence
from datetime import tzinfo

import polars as pl

from bootlake.components import names
from bootlake.components.controllers.rules import KINDS, MANAGER, SCHEDULER, SIGNATURES
from bootlake.components.durations import milliseconds
from bootlake.components.kinds import kinds_and_subjects
from bootlake.components.klog import date_evidence
from bootlake.components.klog.dates import dated
from bootlake.components.klog.pairs import attributes
from bootlake.components.klog.records import records
from bootlake.components.klog.templates import templates
from bootlake.components.neighbour import Neighbour
from bootlake.components.processes import ProcessParser
from bootlake.schema import FLAG, TEXT
from bootlake.wrappers.logs import Excerpt

_LINE = pl.concat_str("caller", "message", separator="] ", ignore_nulls=True)


class ControllersParser(ProcessParser):
    signs = {name: _LINE.str.contains(pattern) for name, pattern in SIGNATURES.items()}  # noqa: RUF012
    lack = "it has no klog record"

    def __init__(self, component: Neighbour, year: int | None, zone: tzinfo | None) -> None:
        super().__init__(component)
        self._year, self._zone = year, zone

    def read(self, excerpts: Sequence[Excerpt]) -> pl.DataFrame:
        frame = records(excerpts, meanings)
        return frame.with_columns(zone=date_evidence.zone(frame))

    def date_evidence(self, records: pl.DataFrame) -> pl.DataFrame:
        return date_evidence.by_segment(records)

    def placed(self, found: pl.DataFrame, logs: pl.DataFrame) -> pl.DataFrame:
        """What a process says goes before what the others of its log say, and that before names."""
        by_name = {
            log: "scheduler" in (program or names.log_name(path))
            for log, program, path in logs["log", "program", "path"].iter_rows()
        }
        is_scheduler = pl.coalesce(
            *(
                pl.when(pl.col(name).any().over(within)).then(name == SCHEDULER)
                for within in ("copy", "log")
                for name in (MANAGER, SCHEDULER)
            ),
            pl.col("log").replace_strict(by_name, return_dtype=FLAG),
        )
        component = pl.when(is_scheduler).then(pl.lit(SCHEDULER)).otherwise(pl.lit(MANAGER))
        return dated(found.with_columns(component=component), logs, self._year, self._zone)


def meanings(messages: pl.Series) -> pl.DataFrame:
    unnamed = pl.repeat(None, len(messages), dtype=TEXT, eager=True)
    reported = pl.coalesce(
        pl.col("attrs").map.get("duration"), pl.lit(messages).str.extract(r"\(total time: (\S+)\)")
    )
    return (
        kinds_and_subjects(messages, KINDS)
        .with_columns(template=templates(messages, unnamed), attrs=attributes(messages))
        .with_columns(
            duration_ms=milliseconds(reported),
            bare_severity=pl.col("kind").replace_strict({"panic": "fatal"}, default="info"),
        )
    )
