"""DuckDB's results as polars frames, and its errors as ours."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

import duckdb
import polars as pl

from bootlake.errors import QueryError

_NOT_FOR_POLARS = re.compile(
    r"INTERVAL|UNION|VARINT|BIGNUM|BIT\b|UHUGEINT|TIME WITH|VARIANT|GEOMETRY"
    r"|MAP\((?:STRUCT|MAP|[^,]*\])"  # a key that is no single value
)
_HAS_TIMES = re.compile("DATE|TIMESTAMP")
_CASTS = {"TIMESTAMP_S": "::TIMESTAMP"}  # polars has no such unit, and overflows without a word
_IN_A_SECOND, _INFINITE_NS = {"ms": 10**3, "us": 10**6}, 2**63 - 1
_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))


def frame_of(result: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    """A column becomes text if polars lacks its type, or Python one of its times."""
    types = [str(kind) for kind in result.types]
    casts = [
        "::VARCHAR" if _NOT_FOR_POLARS.search(kind) else _CASTS.get(kind, "") for kind in types
    ]
    frame = _cast(result, casts)
    are_odd = [
        bool(_HAS_TIMES.search(kind)) and _has_odd_time(column.alias(""))
        for column, kind in zip(frame, types, strict=True)
    ]
    if any(are_odd):
        pairs = zip(are_odd, casts, strict=True)
        frame = _cast(result, ["::VARCHAR" if is_odd else cast for is_odd, cast in pairs])
    # A sum of integers is a HUGEINT, which arrives as a decimal.
    for column, kind in zip(frame.get_columns(), types, strict=True):
        if kind == "HUGEINT":
            narrow = column.cast(pl.Int64, strict=False)
            if narrow.null_count() == column.null_count():
                frame = frame.with_columns(narrow)
    return frame


def _cast(result: duckdb.DuckDBPyRelation, casts: list[str]) -> pl.DataFrame:
    if not any(casts):
        return pl.DataFrame(result)
    columns = []
    for place, (name, cast) in enumerate(zip(result.columns, casts, strict=True), 1):
        escaped = name.replace('"', '""')
        columns.append(f'#{place}{cast} AS "{escaped}"')
    return pl.DataFrame(result.project(", ".join(columns)))


def _has_odd_time(column: pl.Series) -> bool:
    """Such as `infinity`, or one after the year 9999."""
    dtype = column.dtype
    if isinstance(dtype, pl.Map):
        return _has_odd_time(column.map.entries())
    if isinstance(dtype, pl.List | pl.Array):
        return _has_odd_time(column.explode())
    if isinstance(dtype, pl.Struct):
        return any(_has_odd_time(each.alias("")) for each in column.struct.unnest())
    if dtype == pl.Datetime("ns"):
        return (column.to_physical().abs() == _INFINITE_NS).any()
    if isinstance(dtype, pl.Datetime):
        days = column.to_physical() // (86_400 * _IN_A_SECOND[dtype.time_unit])
    elif dtype == pl.Date:
        days = column.to_physical()
    else:
        return False
    return not days.is_between(_FIRST_DAY, _LAST_DAY).all()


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
