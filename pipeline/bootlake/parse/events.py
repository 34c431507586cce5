"""Records, placed in their runs, become events."""

from typing import NamedTuple

import polars as pl

from bootlake.parse.distinct import per_distinct
from bootlake.parse.meanings import meanings
from bootlake.schema import EVENTS, TIME


class Placement(NamedTuple):
    """Where the records of one segment go."""

    run_id: str | None  # None leaves them out
    source_id: str | None = None
    first_seq: int = 0
    shift: int | None = None  # from clock to UTC epoch microseconds


_PLACEMENT = {"run_id": pl.String, "source_id": pl.String, "first_seq": pl.Int64, "shift": pl.Int64}


class EventMaker:
    """Makes events of successive frames, and remembers which subjects each run has had."""

    def __init__(self) -> None:
        self._seen = pl.Series(dtype=pl.UInt64)

    def placed(self, records: pl.DataFrame, placements: list[Placement]) -> pl.DataFrame:
        """`placements` has an item for each segment of `records`, in order."""
        segment = pl.col("segment")
        places = pl.DataFrame(placements, _PLACEMENT, orient="row")
        frame = records.hstack(places[records["segment"] - records["segment"][0]])
        row = pl.int_range(pl.len())
        segment_start = pl.when(segment.ne_missing(segment.shift())).then(row).forward_fill()
        frame = frame.with_columns(
            seq=pl.col("first_seq") + row - segment_start,
            ts=pl.coalesce("epoch", pl.col("clock") + pl.col("shift")).cast(TIME),
        )
        return self._finished(frame.drop_nulls("run_id") if places["run_id"].has_nulls() else frame)

    def reparsed(self, events: pl.DataFrame) -> pl.DataFrame:
        """Stored events, read with today's rules."""
        return self._finished(events.with_columns(per_distinct(events["message"], meanings)))

    def _finished(self, frame: pl.DataFrame) -> pl.DataFrame:
        keys = frame["run_id"].hash() ^ frame["topic"]
        is_first = keys.is_first_distinct()
        if len(self._seen):
            is_first &= ~keys.is_in(self._seen.implode())
        self._seen = pl.concat([self._seen, keys.filter(is_first)])
        return EVENTS.conform(frame.with_columns(is_first=is_first))
