"""Frames that wait on disk."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths: list[Path] = []

    def add(self, frame: pl.DataFrame) -> None:
        path = self._folder / f"spool-{os.urandom(8).hex()}"
        with path.open("wb") as file:
            frame.write_ipc(file, compression="lz4")
        self._paths.append(path)

    def drain(self) -> Iterator[pl.DataFrame]:
        """The frames in their order, each once."""
        while self._paths:
            yield self._take_first()

    def clear(self) -> None:
        while self._paths:
            self._paths.pop().unlink()

    def _take_first(self) -> pl.DataFrame:
        path = self._paths.pop(0)
        with path.open("rb") as file:
            frame = pl.read_ipc(file)
        path.unlink()
        return frame
