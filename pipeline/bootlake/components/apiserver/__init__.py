"""kube-apiserver's log."""

from datetime import tzinfo

import polars as pl

from bootlake import schema
from bootlake.components.apiserver import recognition, rules
from bootlake.components.component import Component, Deriver, Parser


class ApiServer(Component):
    """The stages are imported when first used: a query, or a night with no new log, needs none."""

    name = "kube-apiserver"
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
    tallies = (schema.TRACES, schema.TRACE_STEPS, schema.ALLOCATIONS, schema.FAILURES)
    is_tallied = pl.col("kind").is_in(rules.TALLIED_KINDS)
    parser_version = rules.PARSER_VERSION
    is_fragment = pl.col("start_kind") == "fragment"
    is_local_time = pl.col("format") == "klog"

    markers = recognition.MARKERS
    owns_program = staticmethod(recognition.owns_program)
    owns_path = staticmethod(recognition.owns_path)
    resembles = staticmethod(recognition.resembles)
    reason_to_skip = staticmethod(recognition.reason_to_skip)

    def parser(self, year: int | None, zone: tzinfo | None) -> Parser:
        from bootlake.components.apiserver.parser import ApiServerParser

        return ApiServerParser(year, zone)

    def deriver(self) -> Deriver:
        from bootlake.components.apiserver.deriver import ApiServerDeriver

        return ApiServerDeriver()

    def reread(self, events: pl.DataFrame) -> pl.DataFrame:
        from bootlake.components.apiserver.meanings import meanings
        from bootlake.components.klog.distinct import per_distinct

        return events.with_columns(per_distinct(events["message"], meanings))
