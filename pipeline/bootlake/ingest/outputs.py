"""Write events, and all that derives from them, as one part of each table."""

from pathlib import Path

import polars as pl

from bootlake.parse import PARSER_VERSION, indexes
from bootlake.parse.allocations import allocations
from bootlake.parse.facts import Facts
from bootlake.parse.traces import traces_and_steps
from bootlake.schema import (
    ALLOCATIONS,
    DERIVED,
    EVENTS,
    FAILURES,
    MILESTONES,
    TRACE_STEPS,
    TRACES,
    Row,
)
from bootlake.store.manifest import Part
from bootlake.store.parts import PartWriter

# Traces take a hundred polars calls however few they are, so they are saved up to this size.
_DERIVE_AT_BYTES = 8 << 20


class Indexes:
    def __init__(self, stage: Path, parser_version: int | None) -> None:
        self._milestones = PartWriter(MILESTONES, stage, parser_version)
        self._failures = PartWriter(FAILURES, stage, parser_version)
        self._firsts: list[pl.DataFrame] = []

    def write(self, events: pl.DataFrame) -> None:
        self._firsts.append(indexes.firsts(events))
        self._failures.write(_copied(indexes.failures(events)))

    def close(self) -> list[Part]:
        if self._firsts:
            self._milestones.write(indexes.milestones(pl.concat(self._firsts)))
        return [*self._milestones.close(), *self._failures.close()]


class Output:
    def __init__(self, stage: Path) -> None:
        self._writers = {t.name: PartWriter(t, stage, PARSER_VERSION) for t in (EVENTS, *DERIVED)}
        self._indexes = Indexes(stage, PARSER_VERSION)
        self._facts = Facts()
        self._waiting: list[pl.DataFrame] = []
        self._waiting_bytes = 0

    def write(self, events: pl.DataFrame) -> None:
        self._writers[EVENTS.name].write(events)
        self._indexes.write(events)
        self._facts.add(events)
        rich = events.select("run_id", "seq", "ts", "kind", "subject", "message")
        rich = rich.filter(pl.col("kind").is_in(["trace", "ip_allocated"]))
        self._waiting.append(_copied(rich))
        self._waiting_bytes += int(rich["message"].str.len_bytes().sum())

    def catch_up(self) -> None:
        """Derive what has been saved up, if it is much. Call it when little else is in memory."""
        if self._waiting_bytes >= _DERIVE_AT_BYTES:
            self._derive()

    def close(self) -> tuple[list[Part], dict[str, Row]]:
        """The parts, and for each run in them the columns of `runs` that its events give."""
        self._derive()
        parts = [part for writer in self._writers.values() for part in writer.close()]
        parts += self._indexes.close()
        rows = self._facts.by_run().iter_rows(named=True) if parts else ()
        return parts, {row["run_id"]: row for row in rows}

    def _derive(self) -> None:
        if self._waiting_bytes:
            events, self._waiting, self._waiting_bytes = pl.concat(self._waiting), [], 0
            traces, steps = traces_and_steps(events)
            self._writers[TRACES.name].write(traces)
            self._writers[TRACE_STEPS.name].write(steps)
            self._writers[ALLOCATIONS.name].write(allocations(events))


def _copied(events: pl.DataFrame) -> pl.DataFrame:
    """A slice of a string keeps the whole batch's text alive; a concatenation is a copy."""
    return events.with_columns(pl.col("message", "subject") + "")
