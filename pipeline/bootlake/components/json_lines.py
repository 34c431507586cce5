"""Read lines of JSON with DuckDB. polars takes twice as long, and stops at a broken line."""

import duckdb
import polars as pl
import pyarrow as pa


class JsonReader:
    def __init__(self, sql: str) -> None:
        """`sql` gives one row for each `text` of the table `lines`."""
        self._sql = sql
        self._connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "threads": 1}
        )

    def read(self, lines: pa.ChunkedArray) -> pl.DataFrame:
        self._connection.register("lines", pa.table({"text": lines}))
        try:
            return pl.DataFrame(self._connection.sql(self._sql).to_arrow_table())
        except duckdb.Error as error:
            raise ValueError(type(error).__name__) from None  # its text can quote a secret
        finally:
            self._connection.unregister("lines")
