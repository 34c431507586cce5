"""The catalogue of SQL files, the choice of runs, and the DuckDB session."""
