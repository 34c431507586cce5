"""The catalogue of queries, the DuckDB connection, `check`, and output formats."""
