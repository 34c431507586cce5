"""Do costly work on few rows: only about 12% of a fleet's messages differ."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

Data = TypeVar("Data", pl.DataFrame, pl.Series)


def per_distinct(values: pl.Series, stage: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """The same as `stage(values)`, for a stage that gives one row for each value."""
    rows = values.to_frame("value").with_row_index()
    first = rows.select(pl.col("index").first().over("value")).to_series().to_numpy()
    is_first = first == np.arange(len(first))
    distinct = taken(values, np.flatnonzero(is_first))
    return taken(stage(distinct), (is_first.cumsum() - 1)[first])


def spread(values: pl.Series, rows: pl.Series, height: int) -> pl.Series:
    """`values` at `rows` of a series of NULLs."""
    places = np.full(height, -1)
    places[rows.to_numpy()] = np.arange(len(values))
    return taken(values, places)


def taken(data: Data, rows: NDArray[np.int64]) -> Data:
    """These rows of `data`; for -1, a row of NULLs."""
    valid = pa.py_buffer(np.packbits(rows >= 0, bitorder="little"))
    places = pa.py_buffer(np.maximum(rows, 0).astype(np.uint32))
    return data.rechunk()[viewed(pa.uint32(), len(rows), valid, places)]


def viewed(dtype: pa.DataType, length: int, *buffers: pa.Buffer | None) -> pl.Series:
    """A series over Arrow buffers."""
    array = pa.Array.from_buffers(dtype, length, list(buffers))
    # Given the array itself, polars would spend 0.1 s on importing `pyarrow.compute`.
    return pl.Series(SimpleNamespace(__arrow_c_array__=array.__arrow_c_array__))
