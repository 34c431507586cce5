"""Requests to their table, and to the facts of their log."""

import polars as pl

from bootlake.components.klog.distinct import detached
from bootlake.schema import REQUESTS, Table


class AuditDeriver:
    def __init__(self) -> None:
        self._facts: list[pl.DataFrame] = []

    def add(self, events: pl.DataFrame) -> dict[Table, pl.DataFrame]:
        took = pl.duration(microseconds=(pl.col("duration_ms").fill_null(0) * 1000).round())
        facts = events.select(
            "log_id", started_at="received_at", ended_at=pl.col("received_at") + took, event_count=1
        )
        self._facts.append(detached(_by_log(facts)))
        return {REQUESTS: REQUESTS.conform(events)}

    def catch_up(self) -> dict[Table, pl.DataFrame]:
        return {}

    def finish(self) -> tuple[dict[Table, pl.DataFrame], pl.DataFrame]:
        return {}, _by_log(pl.concat(self._facts))


def _by_log(facts: pl.DataFrame) -> pl.DataFrame:
    return facts.group_by("log_id").agg(
        pl.min("started_at"), pl.max("ended_at"), pl.sum("event_count")
    )
