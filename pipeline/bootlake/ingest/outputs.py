"""Write events, and all that derives from them, as one part of each table."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from bootlake.parse import PARSER_VERSION
from bootlake.parse.facts import Facts
from bootlake.schema import EVENTS, RECORD_TABLES, Row
from bootlake.store.manifest import Part
from bootlake.store.parts import PartWriter


class Output:
    def __init__(self, stage: Path) -> None:
        self._writers = {t.name: PartWriter(t, stage, PARSER_VERSION) for t in RECORD_TABLES}
        self._facts: Facts | None = None

    def write(self, tables: Mapping[str, pl.DataFrame]) -> None:
        self._facts = self._facts or Facts()
        self._facts.add(tables[EVENTS.name])
        for name, frame in tables.items():
            self._writers[name].write(frame)

    def close(self) -> tuple[list[Part], dict[str, Row]]:
        """The parts, and for each run in them the columns of `runs` that its events give."""
        parts = [part for writer in self._writers.values() for part in writer.close()]
        rows = self._facts.by_run().iter_rows(named=True) if self._facts else ()
        return parts, {row["run_id"]: row for row in rows}
