"""Write a component's events, and all that derives from them, as one part of each table."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from bootlake.components.component import Component
from bootlake.schema import Table
from bootlake.store.manifest import Part
from bootlake.store.parts import PartWriter


class TableWriter:
    def __init__(self, component: Component, stage: Path) -> None:
        self._component, self._deriver = component, component.deriver()
        self._writers = {
            table: PartWriter(table, stage, component.parser_version)
            for table in component.event_tables
        }
        self._is_empty = True

    def write(self, frames: Iterable[pl.DataFrame]) -> None:
        for events in frames:
            if events.height:
                self._is_empty = False
                self._write_rows(self._deriver.add(events))
            del events
            self._write_rows(self._deriver.catch_up())

    def close(self) -> tuple[list[Part], pl.DataFrame]:
        """The parts, and the facts of each `run_id` in them."""
        if self._is_empty:
            return [], pl.DataFrame(schema={"run_id": pl.String})
        rows, facts = self._deriver.finish()
        self._write_rows(rows)
        parts = [part for writer in self._writers.values() for part in writer.close()]
        return parts, facts.rename({self._component.id_column: "run_id"})

    def _write_rows(self, rows: dict[Table, pl.DataFrame]) -> None:
        for table, frame in rows.items():
            self._writers[table].write(frame)
