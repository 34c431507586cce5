"""DuckDB's results as polars frames, and its errors as ours."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import polars as pl

from bootlake.errors import QueryError

_NOT_FOR_POLARS = re.compile(
    r"INTERVAL|UNION|VARINT|BIGNUM|BIT\b|UHUGEINT|TIME WITH|VARIANT|GEOMETRY"
)


def frame_of(result: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    """A type that polars lacks becomes text."""
    types = [str(kind) for kind in result.types]
    if any(map(_NOT_FOR_POLARS.search, types)):
        columns = []
        for place, (name, kind) in enumerate(zip(result.columns, types, strict=True), 1):
            cast = "::VARCHAR" if _NOT_FOR_POLARS.search(kind) else ""
            escaped = name.replace('"', '""')
            columns.append(f'#{place}{cast} AS "{escaped}"')
        result = result.project(", ".join(columns))
    frame = pl.DataFrame(result)
    # A sum of integers is a HUGEINT, which arrives as a decimal.
    for column, kind in zip(frame.get_columns(), types, strict=True):
        if kind == "HUGEINT":
            narrow = column.cast(pl.Int64, strict=False)
            if narrow.null_count() == column.null_count():
                frame = frame.with_columns(narrow)
    return frame


def rounded(frame: pl.DataFrame) -> pl.DataFrame:
    """Sums of floats differ in their last bits from one run of a query to the next."""
    return frame.with_columns(
        pl.col(name).round(6 if name.endswith(("_s", "_ms")) else 12)
        for name, dtype in frame.schema.items()
        if dtype == pl.Float64
    )


@contextmanager
def query_errors() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, pl.exceptions.PolarsError) as error:
        names_a_table = isinstance(error, duckdb.BinderException | duckdb.CatalogException)
        help = "`bootlake schema` lists the tables and columns" if names_a_table else None
        raise QueryError(message_of(error), help) from error
    except RuntimeError as error:
        if "interrupted" in str(error).lower():
            raise KeyboardInterrupt from error
        raise


def message_of(error: Exception) -> str:
    """Without the statement of ours that DuckDB quotes."""
    return re.split(r"\s+LINE 1: (?:FROM query|SET VARIABLE)", str(error))[0].strip()
