"""Frames that wait, on disk or in memory."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._waiting: list[Path | pl.DataFrame] = []

    def add(self, frame: pl.DataFrame) -> None:
        path = self._folder / f"spool-{os.urandom(8).hex()}"
        with path.open("wb") as file:
            frame.write_ipc(file, compression="lz4")
        self._waiting.append(path)

    def keep(self, frame: pl.DataFrame) -> None:
        """Add a frame that is wanted again too soon to be worth writing."""
        self._waiting.append(frame)

    def drain(self) -> Iterator[pl.DataFrame]:
        """The frames in their order, each once."""
        while self._waiting:
            yield _taken(self._waiting.pop(0))

    def clear(self) -> None:
        while self._waiting:
            if isinstance(waiting := self._waiting.pop(), Path):
                waiting.unlink()


def _taken(waiting: Path | pl.DataFrame) -> pl.DataFrame:
    if isinstance(waiting, pl.DataFrame):
        return waiting
    with waiting.open("rb") as file:
        frame = pl.read_ipc(file)
    waiting.unlink()
    return frame
