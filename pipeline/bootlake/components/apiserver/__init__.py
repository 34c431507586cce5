"""kube-apiserver's log."""

from datetime import tzinfo

import polars as pl

from bootlake import schema
from bootlake.components.apiserver import recognition
from bootlake.components.apiserver.rules import RULES
from bootlake.components.component import Component, Deriver, Parser
from bootlake.components.distinct import per_distinct
from bootlake.components.messages import meanings


class ApiServer(Component):
    """The stages are imported when first used: a query, or a night with no new log, needs none."""

    name, rules = "kube-apiserver", RULES
    is_optional = False

    runs = schema.RUNS
    events = schema.EVENTS
    derived = (
        schema.TRACES,
        schema.TRACE_STEPS,
        schema.ALLOCATIONS,
        schema.RUN_MILESTONES,
        schema.FAILURES,
        schema.ENDPOINTS,
    )
    is_local_time = pl.col("format") == "klog"

    owns_program = staticmethod(recognition.owns_program)
    owns_path = staticmethod(recognition.owns_path)
    resembles = staticmethod(recognition.resembles)
    reason_to_skip = staticmethod(recognition.reason_to_skip)

    def parser(self, year: int | None, zone: tzinfo | None) -> Parser:
        from bootlake.components.apiserver.parser import ApiServerParser

        return ApiServerParser(year, zone)

    def deriver(self) -> Deriver:
        from bootlake.components.apiserver.tables import ApiServerDeriver

        return ApiServerDeriver()

    def reread(self, events: pl.DataFrame) -> pl.DataFrame:
        return events.with_columns(per_distinct(events["message"], lambda m: meanings(m, RULES)))
