"""Write and read one Parquet part. pyarrow is imported late: most commands never need it."""

import hashlib
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
from polars.exceptions import PolarsError

from bootlake.errors import StoreError, cause
from bootlake.schema import Table
from bootlake.store.manifest import Part

ROW_GROUP_ROWS = 100_000
_COUNTERS = ("seq", "logged_by_seq", "line_number")  # stored as differences
# zstd packs these a quarter smaller than it does their differences.
_TIMES = ("ts", "started_at", "received_at")
_MOSTLY_UNIQUE = (
    *("audit_id", "trace_id", "digest", "signature"),
    *("duration_ms", "unattributed_ms", "elapsed_s"),
)
# When it was begun, a random number, and the start of its checksum, which outlives a manifest.
# Formats 1 and 2 had no checksum there.
NAME = re.compile(r"[0-9a-f]{14}-[0-9a-f]{12}(?:-(?P<checksum>[0-9a-f]{16}))?\.parquet")


class PartWriter:
    """Writes frames to a new part in `folder`, so that a part can be larger than memory."""

    def __init__(
        self, table: Table, folder: Path, parser_version: int | None = None, least_rows: int = 1000
    ) -> None:
        self._table, self._parser_version, self._least_rows = table, parser_version, least_rows
        self._path = folder / f"{time.time_ns() // 1000:014x}-{os.urandom(6).hex()}.parquet"
        self._writer: Any = None
        self._waiting: list[pl.DataFrame] = []
        self._rows = 0

    def write(self, frame: pl.DataFrame) -> None:
        """Each call with `least_rows` makes a row group; fewer rows wait for more."""
        self._rows += frame.height
        self._waiting.append(frame)
        if sum(map(len, self._waiting)) >= self._least_rows:
            self._flush()

    def close(self, *, keep_empty: bool = False) -> list[Part]:
        """The finished part, synced to disk; none if it has no rows."""
        if not self._rows and not keep_empty:
            return []
        if self._waiting or not self._rows:
            self._flush()
        self._writer.close()
        with self._path.open("r+b") as file:
            os.fsync(file.fileno())
        digest = checksum(self._path)
        path = self._path.rename(self._path.with_stem(f"{self._path.stem}-{digest[:16]}"))
        size = path.stat().st_size
        return [Part(self._table.name, path.name, self._rows, size, digest, self._parser_version)]

    def _flush(self) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        frame = pl.concat(self._waiting) if self._waiting else self._table.frame()
        self._waiting = []
        # Arrow's newest string type needs no copy, but pyarrow cannot write it in all places.
        old, new = pl.CompatLevel.oldest(), pl.CompatLevel.newest()
        arrow = pa.table(
            {
                c.name: c.to_arrow(compat_level=old if c.dtype in (pl.Enum, pl.List) else new)
                for c in frame
            }
        )
        if self._writer is None:
            counters = [name for name in frame.columns if name in _COUNTERS]
            repeating = set(frame.columns).difference(_COUNTERS, _TIMES, _MOSTLY_UNIQUE)
            self._writer = pq.ParquetWriter(
                self._path,
                arrow.schema,
                compression="zstd",
                # The rest get level 1: after the dictionaries, 3 is slower and no smaller.
                compression_level=dict.fromkeys(_TIMES, 2),  # 1 can leave them 60% larger
                use_dictionary=[
                    name + leaf
                    for name in repeating
                    for leaf in ("", ".key_value.key", ".key_value.value")
                ],
                dictionary_pagesize_limit=16 << 20,
                column_encoding=dict.fromkeys(counters, "DELTA_BINARY_PACKED"),
                write_statistics=list(_TIMES),
                max_rows_per_page=ROW_GROUP_ROWS,
                write_batch_size=8192,
                write_page_checksum=True,
                store_schema=False,  # it would ask readers for Arrow's newest string type
            )
        if frame.height:
            self._writer.write_table(arrow, row_group_size=2 * ROW_GROUP_ROWS)

    def __del__(self) -> None:
        # After a failed write, pyarrow's own clean-up would fail again, and print a traceback.
        if self._writer is not None and self._writer.is_open:
            with suppress(OSError):
                self._writer.close()
            self._writer.is_open = False


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fault_of(path: Path, part: Part) -> str | None:
    """Why the file is not the part that was written. A file that we may not read can be sound."""
    try:
        is_sound = checksum(path) == part.sha256
    except PermissionError as error:
        raise StoreError(f"cannot read {path}: {cause(error)}") from error
    except (OSError, ValueError) as error:
        return cause(error)
    return None if is_sound else "its checksum differs from the manifest's"


def read(
    paths: Sequence[Path], table: Table, where: pl.Expr, columns: Sequence[pl.Expr] = ()
) -> pl.DataFrame:
    with reading(paths[0] if len(paths) == 1 else paths[0].parent):
        return scan(paths, table).filter(where).select(columns or pl.all()).collect()


def row_count(path: Path) -> int:
    import pyarrow.parquet as pq

    with reading(path):
        return int(pq.read_metadata(path).num_rows)


def distinct(path: Path, column: str) -> pl.Series:
    with reading(path):
        return scan([path]).select(column).unique().collect(engine="streaming").to_series()


def holding(paths: Sequence[Path], table: Table, where: pl.Expr) -> set[str]:
    """The paths of the parts that have such a row."""
    with reading(paths[0].parent):
        found = scan(paths, table, "part").filter(where).select("part").unique()
        return set(found.collect(engine="streaming").to_series())


def scan(
    paths: Sequence[Path], table: Table | None = None, path_column: str | None = None
) -> pl.LazyFrame:
    """Given their `table`, parts of an older format have NULL in the columns that it has gained."""
    # Or `[1]` in a folder's name is a pattern, and a folder named `run_id=7` overrides the column.
    return pl.scan_parquet(
        list(paths),
        glob=False,
        hive_partitioning=False,
        include_file_paths=path_column,
        schema=table.schema if table else None,
        missing_columns="insert",
    )


def unglobbed(path: Path) -> str:
    """DuckDB takes every path for a pattern."""
    return re.sub(r"([*?\[])", r"[\1]", str(path))


def batches(path: Path, table: Table) -> Iterator[pl.DataFrame]:
    import pyarrow.parquet as pq

    with (
        reading(path),
        pq.ParquetFile(path, pre_buffer=False, page_checksum_verification=True) as file,
    ):
        for batch in file.iter_batches(ROW_GROUP_ROWS):
            yield table.conform(pl.DataFrame(batch))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, PolarsError) as error:
        raise StoreError(
            f"cannot read {path}: {cause(error)}", "`bootlake store verify` lists what is damaged"
        ) from error
