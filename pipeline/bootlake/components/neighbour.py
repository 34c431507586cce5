"""What the components have in common whose logs lie beside the API server's."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import polars as pl

from bootlake import schema
from bootlake.components import names
from bootlake.components.component import Component, Deriver, Refusal
from bootlake.components.klog.distinct import detached

if TYPE_CHECKING:
    from bootlake.wrappers.families import Family, Source

# Raise this when the same events would give other kinds, subjects or durations.
PARSER_VERSION = 1
_HARMLESS_STARTS = re.compile(rb"previous terminated container|^(?:type|node)=")  # auditd's


class Neighbour(Component):
    """Its runs are rows of `component_logs`."""

    runs, events = schema.COMPONENT_LOGS, schema.COMPONENT_EVENTS
    name_column = "log_name"
    parser_version = PARSER_VERSION
    is_fragment = pl.col("version").is_null()

    program_names: re.Pattern[str]  # is searched for in the name of a container or file

    def owns_program(self, name: str) -> bool | None:
        return True if self.program_names.search(name) and not names.is_helper(name) else None

    def owns_path(self, path: str) -> bool | None:
        return self.owns_program(names.log_name(path))

    def deriver(self) -> Deriver:
        return NeighbourDeriver()

    def refusals(
        self, families: Sequence["Family"], read: Collection[str], lack: str
    ) -> dict[str, Refusal]:
        """For the families that are not among those `read`. It never quotes a file."""
        newest = (family.newest for family in families)
        return {s.source_id: self._refusal(s, lack) for s in newest if s.source_id not in read}

    def _refusal(self, source: "Source", lack: str) -> Refusal:
        file = source.file
        if not file.size:
            return Refusal("it is empty", listed=file.named)
        if source.content and source.content.cut_off:
            lack = "the compressed file is cut off before its first record"
        if file.named:
            return Refusal(lack, "failed")
        # A pod's description has the component's name too, but ends in `.txt`.
        is_log = self.owns_path(file.path) and ".log" in file.path.rpartition("/")[2]
        if is_log and not _HARMLESS_STARTS.search(source.first_line):
            return Refusal(lack, "damaged")
        return Refusal(lack, listed=False)


class NeighbourDeriver:
    """For `component_events`, from which no other table derives."""

    def __init__(self) -> None:
        self._facts: list[pl.DataFrame] = []

    def add(self, events: pl.DataFrame) -> dict[schema.Table, pl.DataFrame]:
        events = schema.COMPONENT_EVENTS.conform(events)

        def subject(kind: str) -> pl.Expr:
            return pl.when(pl.col("kind") == kind).then("subject")

        member = pl.when(pl.col("kind") == "version").then(pl.col("attrs").map.get("name"))
        timed = pl.when(pl.col("format") != "bare").then("ts")
        facts = events.select(
            "log_id",
            version=subject("version"),
            host=pl.coalesce(member, subject("member_name")),
            started_at=timed,
            ended_at=timed,
            event_count=1,
        )
        self._facts.append(detached(_by_log(facts)))
        return {schema.COMPONENT_EVENTS: events}

    def catch_up(self) -> dict[schema.Table, pl.DataFrame]:
        return {}

    def finish(self) -> tuple[dict[schema.Table, pl.DataFrame], pl.DataFrame]:
        return {}, _by_log(pl.concat(self._facts))


def _by_log(facts: pl.DataFrame) -> pl.DataFrame:
    return facts.group_by("log_id").agg(
        pl.col("version", "host", "started_at").first(ignore_nulls=True),
        pl.max("ended_at"),
        pl.sum("event_count"),
    )
