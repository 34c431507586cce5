"""A DuckDB connection to one state of the store, narrowed to the chosen runs."""

import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

from bootlake.config import Config
from bootlake.errors import QueryError, UsageError
from bootlake.masking import masked_row, masked_rows
from bootlake.query import results, syntax, variables
from bootlake.query.opening import Opener
from bootlake.query.parameters import UNDECLARED
from bootlake.query.relations import SCOPES, STORED, Relation, Relations
from bootlake.query.results import query_errors
from bootlake.query.selection import Selection
from bootlake.query.sql_files import Query
from bootlake.schema import COMPONENT_LOGS, NIGHTS, Row, Table
from bootlake.store.parts import unglobbed
from bootlake.text import has_invalid_byte

_DATES_OF_RUNS = """
SELECT DISTINCT run_date FROM stored_runs
WHERE cluster_id IN (SELECT cluster_id FROM _runs WHERE {})
"""
_DATES_OF_LOGS = "SELECT DISTINCT started_at::DATE FROM _logs WHERE {}"
_IN_SCOPE = {"shown": "is_shown", "baseline": "is_shown OR period IS NOT NULL", "history": "TRUE"}
_DATES_OF_NAMED = """
SELECT DISTINCT run_date FROM stored_runs WHERE cluster_id IN (
    SELECT cluster_id FROM stored_runs
    WHERE run_id IN (SELECT unnest($1::VARCHAR[])) OR build_id IN (SELECT unnest($2::VARCHAR[]))
)
"""
# Our SQL has the small side of each join on the right, where DuckDB builds its table. Left to guess
# how few events a filter leaves, it builds on millions, and the queries on webhooks take 30% to 45%
# longer on 60,000 runs. A user's SQL is planned as usual.
_JOINS_AS_WRITTEN = "SET disabled_optimizers = 'join_order,build_side_probe_side'"
_JOINS_AS_PLANNED = "RESET disabled_optimizers"


class Session:
    # Gives the rows of a table that SQL only declares. `check/answers.py` sets it.
    answer: Callable[[str], Iterable[Row]]

    def __init__(
        self,
        store: Opener,
        selection: Selection,
        config: Config,
        gated: Opener | None = None,  # the store of the logs that `gate` judges
    ) -> None:
        self.store, self.selection, self.config = store, selection, config
        self.relations = Relations(
            config,
            lambda table: f"getvariable('{table.name}_files')",
            (lambda table: f"getvariable('gated_{table.name}_files')") if gated else None,
        )
        manifests = [each.manifest for each in (store, gated) if each]
        self.relations.without_signs_of(
            lambda table: not any(part.rows for each in manifests for part in each.of(table))
        )
        self._made: set[str] = set()
        self._cached: set[str] = set()
        self._opened: dict[Table, list[Path]] = {}
        self._dates: dict[str, set[date]] = {}  # by the SQL that gives them
        self._named_dates: set[date] | None = None
        self._results: dict[str, pl.DataFrame] = {}  # of our queries with their defaults
        self.connection = _connected()
        with query_errors():
            for variable in self.variables():
                self._set(*variable)
            if gated:
                for table in STORED.values():
                    self._set_files(f"gated_{table.name}_files", gated.paths(table, None))

    def variables(self) -> list[variables.Variable]:
        return [*variables.of_selection(self.selection), *variables.constants(self.config)]

    def select(self, selection: Selection) -> None:
        """Choose other runs from now on. Once there are answers, the history must stay the same."""
        self.selection, self._dates, self._results = selection, {}, {}
        with query_errors():
            for variable in variables.of_selection(selection):
                self._set(*variable)
            for name in self._cached:
                self.connection.execute(f"DROP TABLE {name}")
        self._made, self._cached = self._made - self._cached, set()

    def end_at_newest_on_a_first_night(self, *, is_nightly: bool) -> None:
        """A newcomer's logs are often old, and it would be no help to say that none arrived."""
        if not (is_nightly or any(part.rows for part in self.store.manifest.of(NIGHTS))):
            return
        for row in self.rows("FROM _first_night($1)", is_nightly):
            own, end = self.selection, row["newest_at"] + timedelta(microseconds=1)
            start = end - (own.recent_end - own.recent_from)
            self.select(replace(own, recent_from=start, recent_end=end, ends_at_newest=True))

    @contextmanager
    def opening(
        self, run_ids: Iterable[str | None], build_ids: Iterable[str | None] = ()
    ) -> Iterator[None]:
        """Meanwhile the `stored_` tables have the events of just these runs, chosen or not."""
        dates = self.frame(_DATES_OF_NAMED, list(run_ids), list(build_ids))
        self._named_dates = set(dates.to_series())
        try:
            yield
        finally:
            self._named_dates = None

    def close(self) -> None:
        self.connection.close()

    def run(self, query: Query, given: Mapping[str, object] | None = None) -> pl.DataFrame:
        self._set_parameters(query, given or {})
        if not query.is_ours:
            return masked_rows(self.sql(query.sql))
        if given:
            return self.frame(query.sql)
        if query.name not in self._results:
            self._results[query.name] = self.frame(query.sql)
        return self._results[query.name]

    def run_alone(self, query: Query, given: Mapping[str, object]) -> pl.DataFrame:
        """As a command's only query. If recent runs fill its list, it needs no older ones."""
        if query.is_ours and query.reads == "recent first":
            whole = self.selection
            self.select(replace(whole, hides_older=True))
            rows = self.run(query, given)
            if (rows["period"] == "recent").sum() == query.most_rows(given):
                return rows
            self.select(whole)
        return self.run(query, given)

    def frame(self, text: str, *values: object) -> pl.DataFrame:
        """A statement of our own. What is passed on comes from here, so secrets are masked."""
        with query_errors():
            self._make_ready(self.relations.used_by(text))
            rows = results.frame_of(self.connection.sql(text, params=values))
        return masked_rows(results.rounded(rows))

    def parquet(self, text: str) -> bytes:
        """Rows with no log text, as a file's bytes. A million take a third of the time this way."""
        with query_errors(), tempfile.TemporaryDirectory() as folder:
            self._make_ready(self.relations.used_by(text))
            path = Path(folder, "rows.parquet")
            self.connection.execute(f"COPY ({text}) TO ? (COMPRESSION zstd)", [str(path)])
            return path.read_bytes()

    def typed(self, table: str, rows: Iterable[Row]) -> pl.DataFrame:
        """These rows, with the columns that SQL declares for that table."""
        select = self.relations.all[table].filled(rows).body.removeprefix(" AS ")
        with query_errors():
            return results.frame_of(self.connection.sql(select))

    def rows(self, text: str, *values: object) -> list[Row]:
        return [masked_row(row) for batch in self.batches(text, *values) for row in batch]

    def batches(self, text: str, *values: object) -> Iterator[list[Row]]:
        self._make_ready(self.relations.used_by(text))
        with query_errors():
            result = self.connection.execute(text, values)
            names = [column[0] for column in result.description]
            while rows := result.fetchmany(10_000):
                yield [dict(zip(names, row, strict=True)) for row in rows]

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
        known = self.relations.all.keys()
        if usage.sources and usage.sources <= known:
            self.prepare((usage.names | usage.sources) & known, others=())
        else:  # it can look at the catalogue, or have a name in a string
            self.prepare(
                set(re.findall(r"\w+", text.lower())) & known, others=self.relations.public
            )
        self.connection.execute(_JOINS_AS_PLANNED)
        try:
            return self._fetch_pivot(text) if is_pivot else self._fetch(text)
        finally:
            self.connection.execute(_JOINS_AS_WRITTEN)

    def prepare(self, names: Collection[str], others: Iterable[str]) -> None:
        """For a user's SQL. The `others` become mere views, which cost nothing unless read."""
        self._make_ready(names)
        self._open_behind([*names, *others])
        with query_errors():
            for name in self.relations.behind(others, but=self._made):
                self.connection.execute(self._unasked(name).statement())
                self._made.add(name)
            self.connection.execute("SET TimeZone = 'UTC'")

    def handed_over(self) -> duckdb.DuckDBPyConnection:
        """The connection, on which any view can then be read at any time."""
        answers = [name for name, each in self.relations.all.items() if each.is_declared]
        self.prepare([*answers, "_clusters", "_logs"], others=self.relations.public)
        self._open(STORED, "history")
        return self.connection.execute(_JOINS_AS_PLANNED)

    def _unasked(self, name: str) -> Relation:
        """An answer that was not worked out must not pass for one with no rows."""
        relation = self.relations.all[name]
        unasked = f" AS SELECT error('{name} must be named in the statement itself')"
        return replace(relation, body=unasked) if relation.is_declared else relation

    def _make_ready(self, names: Collection[str]) -> None:
        """Relations are made when first used: a small query must not wait for all of them."""
        for name in self.relations.behind(names, but=self._cached):
            relation = self.relations.all[name]
            if name in self._cached or (name in self._made and relation.kind != "TABLE"):
                continue
            if relation.is_declared:
                relation = relation.filled(self.answer(name))
            elif relation.kind != "VIEW":  # a macro is bound when it is made
                self._open_behind([name])
            with query_errors():
                if name in self._made:
                    self.connection.execute(f"DROP VIEW {name}")
                self.connection.execute(relation.statement(cache=True))
            self._made.add(name)
            if relation.kind == "TABLE":
                self._cached.add(name)
        self._open_behind(names)

    def _open_behind(self, names: Collection[str]) -> None:
        read = self.relations.behind(names, but=self._cached)
        scopes = (self.relations.all[name].described.reads for name in read)
        self._open(read, max(filter(None, scopes), key=SCOPES.index, default=SCOPES[0]))

    def _open(self, names: Iterable[str], scope: str) -> None:
        """Give the `stored_` tables among these the parts that can hold the runs of that scope."""
        # Finding the dates opens tables itself, so it comes first.
        wanted = {
            table: self.store.paths(table, partial(self._dates_of, table, scope))
            for name in names
            if (table := STORED.get(name))
        }
        for table, paths in wanted.items():
            if self._opened.get(table) != paths:
                self._set_files(f"{table.name}_files", paths)
                self._opened[table] = paths

    def _dates_of(self, table: Table, scope: str) -> set[date] | None:
        """None stands for all."""
        if scope == "store":
            return None
        is_of_logs = table.owner is COMPONENT_LOGS
        if self._named_dates is not None and not is_of_logs:
            return self._named_dates
        if not (self.selection.is_narrow or self.selection.named_runs):
            return None
        text = (_DATES_OF_LOGS if is_of_logs else _DATES_OF_RUNS).format(_IN_SCOPE[scope])
        if text not in self._dates:
            self._dates[text] = set(self.frame(text).to_series())
        return self._dates[text]

    def _fetch(self, text: str) -> pl.DataFrame:
        with query_errors():
            # Unlike a read-only connection, `query()` refuses a COPY even inside a WITH.
            self._set("statement", text, "VARCHAR")
            return results.frame_of(self.connection.sql("FROM query(getvariable('statement'))"))

    def _fetch_pivot(self, text: str) -> pl.DataFrame:
        """A PIVOT that looks its columns up is several statements, and `query()` takes only one."""
        if not (select := syntax.pivot_as_subquery(text)):
            raise _no_select()
        with query_errors():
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
    connection.execute(_JOINS_AS_WRITTEN)
    # DuckDB would take the rows of a macro for few, and join them ASOF by trying every pair.
    connection.execute("SET asof_loop_join_threshold = 0")
    return connection.execute("SET enable_progress_bar = false; SET parquet_metadata_cache = true")
