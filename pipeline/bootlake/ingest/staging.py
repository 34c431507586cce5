"""One component's share of a task: excerpts in, staged parts out."""

import math
import os
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from threading import Event

import polars as pl

from bootlake.components.component import Component, Found
from bootlake.components.fields import FieldParser
from bootlake.facts.deriving import TableWriter
from bootlake.ingest.tasks import StagedRuns, Task, cancel_if, read_back
from bootlake.wrappers.families import Family
from bootlake.wrappers.logs import Excerpt

_BYTES_A_ROW = 100  # of text, which takes as much memory to parse as a step or an object to keep


class Staging:
    """Parses a batch of families at once, so that no polars call is made file by file."""

    def __init__(self, component: Component, task: Task, stop: Event) -> None:
        self.text_bytes = 0  # of the batch so far, weighed by their cost
        self._cost = component.cost
        self._limit, self._stop = task.options.batch_bytes, stop
        self._parser = component.parser(task.options.year, task.options.zone)
        self._tables = TableWriter(component, task.stage)
        self._excerpts: list[Excerpt] = []
        self._excerpt_bytes = 0
        self._stage = task.stage
        self._waiting: list[Path] = []
        self._other_events: list[Path] = []
        self._copies: list[pl.DataFrame] = []
        self._runs_in_parts = pl.Series(dtype=pl.String)

    def add(self, family: Family, excerpt: Excerpt) -> None:
        """What is too much for memory is parsed, and waits on disk."""
        if self._excerpt_bytes >= self._limit:
            self._waiting.append(self._saved(self._records({log.number for log in family.logs})))
        self._excerpts.append(excerpt)
        weight = math.ceil(len(excerpt.text) * self._cost)
        self._excerpt_bytes += weight
        self.text_bytes += weight

    def add_rows(self, family: Family, rows: Sequence[object]) -> None:
        """For a component that keeps only listed fields."""
        assert isinstance(self._parser, FieldParser)
        self._parser.add(family, rows)
        self.text_bytes += (
            math.ceil(family.newest.file.size * self._cost) + len(rows) * _BYTES_A_ROW
        )

    def finish_batch(self, families: list[Family]) -> Found:
        """Find the runs of the families that were read to their end, and stage their events."""
        last = [self._records(unfinished=())]
        found = self._parser.runs(families)
        copies = self._with_has_parts(found.runs)
        others = copies.filter(~pl.col("has_parts"))["copy"]
        self._tables.write(map(partial(self._events, others), self._drained(last)))
        self._copies.append(copies)
        self.text_bytes = 0
        return found

    def close(self) -> StagedRuns | None:
        if not self._copies:
            return None
        parts, facts = self._tables.close()
        return StagedRuns(pl.concat(self._copies), parts, facts, self._other_events)

    def _records(self, unfinished: Collection[int]) -> pl.DataFrame:
        excerpts, self._excerpts, self._excerpt_bytes = self._excerpts, [], 0
        return self._parser.records(excerpts, unfinished)

    def _saved(self, frame: pl.DataFrame) -> Path:
        path = self._stage / f"frame-{os.urandom(8).hex()}"
        with path.open("wb") as file:
            frame.write_ipc(file, compression="lz4")
        return path

    def _drained(self, last: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The batch's records, each of which is freed once it has been taken."""
        while self._waiting:
            yield read_back(self._waiting[0])
            self._waiting.pop(0).unlink()
        yield last.pop()

    def _events(self, others: pl.Series, records: pl.DataFrame) -> pl.DataFrame:
        """The events that go into parts. Those of the `others` are set aside."""
        cancel_if(self._stop)
        events = self._parser.events(records)
        is_other = events["copy"].is_in(others.implode())
        if is_other.any():
            self._other_events.append(self._saved(events.filter(is_other)))
        return events.filter(~is_other)

    def _with_has_parts(self, copies: pl.DataFrame) -> pl.DataFrame:
        """Parts are made for one copy of each run: the longest, which is likeliest to be kept.

        Taking the first costs 4% more CPU time where each run has a snapshot beside it.
        """
        run_id = pl.col("run_id")
        chosen = copies.sort("timed_count", descending=True, maintain_order=True).filter(
            run_id.is_first_distinct(), ~run_id.is_in(self._runs_in_parts.implode())
        )
        self._runs_in_parts = pl.concat([self._runs_in_parts, chosen["run_id"]])
        return copies.with_columns(has_parts=pl.col("copy").is_in(chosen["copy"].implode()))
