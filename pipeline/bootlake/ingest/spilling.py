"""Parse a stream that is too large for memory, piece by piece.

No event can be written before the end: a run's year can stand in its last line. So the records
wait on disk, and only their segments stay in memory.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from bootlake.klog import Log, Piece
from bootlake.parse import segments
from bootlake.parse.records import records
from bootlake.parse.segments import Segment


class Spill:
    def __init__(self, folder: Path) -> None:
        self.logs: dict[Log, list[Segment]] = {}
        self._folder = folder
        self._files: list[tuple[Path, range]] = []
        self._count = 0
        # For each log, records that wait for those after them; behind one that is done, if any.
        self._waiting: dict[Log, tuple[pl.DataFrame, int]] = {}

    def add(self, piece: Piece) -> None:
        self.logs.setdefault(piece.log, [])
        frame, done = records([piece], [0]), 0
        if piece.log in self._waiting:
            earlier, done = self._waiting[piece.log]
            frame = pl.concat([earlier, frame])
        ready = frame.height - segments.MAX_PREAMBLE_RECORDS
        if ready > done:
            self._save(piece.log, segments.with_context(frame)[done:ready])
            frame, done = frame[ready - 1 :], 1
        self._waiting[piece.log] = frame, done

    def finish(self) -> None:
        for log, (frame, done) in self._waiting.items():
            if frame.height > done:
                self._save(log, segments.with_context(frame)[done:])
        self._waiting = {}

    def frames(self) -> Iterator[tuple[pl.DataFrame, range]]:
        """The records again, each frame with the indexes of its segments."""
        for path, indexes in self._files:
            with path.open("rb") as file:
                frame = pl.read_ipc(file)
            path.unlink()
            yield frame, indexes

    def discard(self) -> None:
        for path, _ in self._files:
            path.unlink(missing_ok=True)

    def _save(self, log: Log, frame: pl.DataFrame) -> None:
        frame, found = segments.segments(frame, self._count)
        path = self._folder / f"spill-{os.urandom(8).hex()}"
        with path.open("wb") as file:
            frame.write_ipc(file, compression="lz4")
        self._files.append((path, range(self._count, self._count + len(found))))
        self._count += len(found)
        self.logs[log] += found
