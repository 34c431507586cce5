"""Do costly work on few rows: only about 12% of a fleet's messages differ."""

from collections.abc import Callable

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray


def per_distinct(values: pl.Series, stage: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """The same as `stage(values)`, for a stage that gives one row for each value."""
    coded = values.to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode("encode")
    distinct = pl.Series(values.name, coded.dictionary)
    return stage(distinct).rechunk()[pl.Series(coded.indices.view(pa.uint32()))]


def spread(values: pl.Series, rows: pl.Series, height: int) -> pl.Series:
    """`values` at `rows` of a series of NULLs."""
    places = np.full(height, -1)
    places[rows.to_numpy()] = np.arange(len(values))
    return taken(values.to_frame(), places).to_series()


def taken(frame: pl.DataFrame, rows: NDArray[np.int64]) -> pl.DataFrame:
    """These rows of `frame`; for -1, a row of NULLs."""
    valid = pa.py_buffer(np.packbits(rows >= 0, bitorder="little"))
    places = pa.py_buffer(rows.clip(0).astype(np.uint32))
    return frame.rechunk()[pl.Series(pa.Array.from_buffers(pa.uint32(), len(rows), [valid, places]))]
