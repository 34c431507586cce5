"""A DuckDB connection to one state of the store, narrowed to the chosen runs."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

from bootlake.config import Config
from bootlake.errors import QueryError, UsageError
from bootlake.query import results, syntax, variables
from bootlake.query.opening import Opener
from bootlake.query.parameters import UNDECLARED
from bootlake.query.relations import STORED, Relations
from bootlake.query.results import query_errors
from bootlake.query.selection import Selection
from bootlake.query.sql_files import Query
from bootlake.schema import COMPONENT_LOGS, RUNS, Row, Table
from bootlake.store.parts import unglobbed
from bootlake.text import has_invalid_byte

_DATES = {
    RUNS: (
        "SELECT run_date FROM _runs UNION SELECT started_at::DATE FROM _members",
        ("_runs", "_members"),
    ),
    COMPONENT_LOGS: ("SELECT DISTINCT started_at::DATE AS run_date FROM _logs", ("_logs",)),
}
_DATES_OF_NAMED = """
SELECT DISTINCT run_date FROM stored_runs LEFT JOIN stored_build_runs USING (run_id)
WHERE run_id IN (SELECT unnest($1::VARCHAR[])) OR build_id IN (SELECT unnest($2::VARCHAR[]))
"""
_OF_ANY_SELECTION = {"_run_places", "_memberships"}


class Session:
    def __init__(
        self,
        store: Opener,
        selection: Selection,
        config: Config,
        gated: Opener | None = None,  # the store of the logs that `gate` judges
    ) -> None:
        self.store, self.selection = store, selection
        self.relations = Relations(
            store.manifest.format_version,
            lambda table: f"getvariable('{table.name}_files')",
            (lambda table: f"getvariable('gated_{table.name}_files')") if gated else None,
        )
        self._made: set[str] = set()
        self._cached: set[str] = set()
        self._opened: set[Table] = set()
        self._dates: dict[Table, set[date]] = {}  # of the runs, and of the logs, that can matter
        # Of our queries with their defaults, by name and whether they were split.
        self._results: dict[tuple[str, bool], pl.DataFrame] = {}
        self._are_joins_as_written = False
        self.connection = _connected()
        with query_errors():
            for variable in (*variables.of_selection(selection), *variables.constants(config)):
                self._set(*variable)
            if gated:
                for table in STORED.values():
                    self._set_files(f"gated_{table.name}_files", gated.paths(table, None))

    def select(self, selection: Selection) -> None:
        """Choose other runs from now on. `gate` must go on judging the same ones."""
        self.selection, self._dates, self._opened, self._results = selection, {}, set(), {}
        with query_errors():
            for variable in variables.of_selection(selection):
                self._set(*variable)
            for name in self._cached - _OF_ANY_SELECTION:
                self.connection.execute(f"DROP TABLE {name}")
                self._cached.remove(name)
                self._made.remove(name)

    @contextmanager
    def opening(
        self, run_ids: Iterable[str | None], build_ids: Iterable[str | None] = ()
    ) -> Iterator[None]:
        """Meanwhile the `stored_` tables have the events of these runs, chosen or not."""
        uses = "stored_runs", "stored_build_runs"
        rows = self.rows(_DATES_OF_NAMED, list(run_ids), list(build_ids), uses=uses)
        before = self._dates
        self._dates, self._opened = before | {RUNS: {row["run_date"] for row in rows}}, set()
        try:
            yield
        finally:
            self._dates, self._opened = before, set()

    def close(self) -> None:
        self.connection.close()

    def run(
        self, query: Query, given: Mapping[str, object] | None = None, *, split: bool = False
    ) -> pl.DataFrame:
        """With `split`, a query of ours gives its rows for each cohort, and names the cohort."""
        self._set_parameters(query, given or {})
        if not query.is_ours:
            return self.sql(query.sql)
        if not given and (query.name, split) in self._results:
            return self._results[query.name, split]
        with self._joins_as_written():
            self._make(query.uses, cache=True)
            frame = results.rounded(self._fetch(query.sql, split=split))
        if query.pools:
            cohort = pl.col("cohort").replace("", None)
            frame = frame.with_columns(cohort) if split else frame.drop("cohort")
        elif split and "run_id" in frame.columns and "cohort" not in frame.columns:
            cohorts = self._fetch("SELECT run_id, nullif(cohort, '') AS cohort FROM _runs")
            frame = frame.join(cohorts, "run_id", "left", maintain_order="left")
        if not given:
            self._results[query.name, split] = frame
        return frame

    def sql(self, text: str) -> pl.DataFrame:
        """A user's statement."""
        if has_invalid_byte(text):
            raise QueryError(
                "the SQL has a byte that is not UTF-8", "check the terminal's encoding"
            )
        with query_errors():
            kinds = [statement.type for statement in self.connection.extract_statements(text)]
            is_pivot = kinds == [duckdb.StatementType.MULTI]
            if kinds != [duckdb.StatementType.SELECT] and not is_pivot:
                raise _no_select()
            usage = syntax.usage(self.connection, text)
        # Making them all takes 0.1 s, but a look at the catalogue or a name in a string needs that.
        known = self.relations.all.keys()
        is_plain = bool(usage.sources) and usage.sources <= known
        self.prepare(cached=usage.names & known, others=usage.sources if is_plain else known)
        return self._fetch_pivot(text) if is_pivot else self._fetch(text)

    def rows(self, text: str, *values: object, uses: Iterable[str]) -> list[Row]:
        """A small look-up of our own."""
        return [row for batch in self.batches(text, *values, uses=uses) for row in batch]

    def batches(self, text: str, *values: object, uses: Iterable[str]) -> Iterator[list[Row]]:
        self._make(uses, cache=True)
        with query_errors():
            result = self.connection.execute(text, values)
            names = [column[0] for column in result.description]
            while rows := result.fetchmany(10_000):
                yield [dict(zip(names, row, strict=True)) for row in rows]

    def prepare(self, cached: Iterable[str], others: Iterable[str]) -> None:
        """Make relations for a user's SQL. What is behind the `cached` ones is computed now."""
        with self._joins_as_written():
            self._make(cached, cache=True)
        self._make(others, cache=False)
        with query_errors():
            self.connection.execute("SET TimeZone = 'UTC'")

    def _make(self, names: Iterable[str], *, cache: bool) -> None:
        """Relations are made when first used: a small query must not wait for all of them."""
        with query_errors():
            for name in self.relations.behind(names):
                if (table := STORED.get(name)) and table not in self._opened:
                    self._open(table)
                to_cache = cache and self.relations.all[name].cached and name not in self._cached
                if name in self._made and not to_cache:
                    continue
                self.connection.execute(self.relations.statement(name, cache=cache))
                self._made.add(name)
                if to_cache:
                    self._cached.add(name)

    def _open(self, table: Table) -> None:
        owner, dates = table.owner, None
        if owner and (self.selection.is_narrow or owner in self._dates):
            dates = partial(self._dates_of, owner)
        self._set_files(f"{table.name}_files", self.store.paths(table, dates))
        self._opened.add(table)

    def _dates_of(self, owner: Table) -> set[date]:
        if owner not in self._dates:
            text, uses = _DATES[owner]
            with self._joins_as_written():
                self._dates[owner] = {row["run_date"] for row in self.rows(text, uses=uses)}
        return self._dates[owner]

    def _fetch(self, text: str, *, split: bool = False) -> pl.DataFrame:
        with query_errors():
            self._set("is_split", split, "BOOLEAN")
            # Unlike a read-only connection, `query()` refuses a COPY even inside a WITH.
            self._set("statement", text, "VARCHAR")
            return results.frame_of(self.connection.sql("FROM query(getvariable('statement'))"))

    def _fetch_pivot(self, text: str) -> pl.DataFrame:
        """A PIVOT that looks its columns up is several statements, and `query()` takes only one."""
        if not (select := syntax.pivot_as_subquery(text)):
            raise _no_select()
        with query_errors():
            self._set("is_split", False, "BOOLEAN")
            try:
                result = self.connection.sql(select)
            except duckdb.ParserException:
                raise _no_select() from None
            return results.frame_of(result)

    def _set_parameters(self, query: Query, given: Mapping[str, object]) -> None:
        for parameter, value in query.values(given).items():
            try:
                self._set(f"param_{parameter.name}", value, parameter.sql_type)
            except duckdb.Error as error:
                message = results.message_of(error)
                raise UsageError(f"parameter '{parameter.name}': {message}") from None

    def _set_files(self, name: str, paths: Iterable[Path]) -> None:
        self._set(name, list(map(unglobbed, paths)), "VARCHAR[]")

    def _set(self, name: str, value: object, sql_type: str) -> None:
        cast = "" if sql_type == UNDECLARED else f"::{sql_type}"
        self.connection.execute(f"SET VARIABLE {name} = ?{cast}", [value])

    @contextmanager
    def _joins_as_written(self) -> Iterator[None]:
        """Our SQL has the small side of each join on the right, where DuckDB builds its table.

        Left to guess how few events a filter leaves, it builds on millions, and the queries on
        webhooks take 30% to 45% longer on 60,000 runs.
        """
        if self._are_joins_as_written:
            yield
            return
        self.connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        self._are_joins_as_written = True
        try:
            yield
        finally:
            self._are_joins_as_written = False
            self.connection.execute("RESET disabled_optimizers")


def _no_select() -> QueryError:
    return QueryError(
        "only one SELECT statement can be run: SQL cannot change the store or write files",
        "-o FILE saves a result; `bootlake schema --duckdb` sets up a DuckDB of your own",
    )


def _connected() -> duckdb.DuckDBPyConnection:
    spill_folder = os.path.join(tempfile.gettempdir(), f"bootlake-{os.urandom(6).hex()}")
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": spill_folder,
        }
    )
    return connection.execute("SET enable_progress_bar = false; SET parquet_metadata_cache = true")
