"""A DuckDB connection to one state of the store, narrowed to the chosen runs."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import duckdb
import polars as pl

from bootlake.errors import QueryError, UsageError, did_you_mean
from bootlake.query import catalogue
from bootlake.query.catalogue import Query
from bootlake.query.selection import RUN_COLUMNS, Selection
from bootlake.schema import INDEXES, PUBLIC_TABLES, Row, Table
from bootlake.store.manifest import Manifest

# The views that read Parquet files, with no run left out.
STORED = {f"stored_{table.name.lstrip('_')}": table for table in (*PUBLIC_TABLES, *INDEXES)}
_NOT_FOR_POLARS = re.compile(
    r"INTERVAL|UNION|VARINT|BIGNUM|BIT\b|UHUGEINT|TIME WITH|VARIANT|GEOMETRY"
)
_CANDIDATES_SHOWN = 10


def relations() -> dict[str, Query]:
    """The tables as SQL sees them, the views, and the macros: views of a table named `source`."""
    return catalogue.shipped("tables") | catalogue.shipped("views") | catalogue.shipped("macros")


def definition(relation: Query, *, cache: bool = False) -> str:
    if relation.name in catalogue.shipped("macros"):
        return f"CREATE OR REPLACE MACRO {relation.name}(source) AS TABLE\n{relation.text.strip()}"
    kind = "TABLE" if cache and relation.cached else "VIEW"
    return f"CREATE OR REPLACE {kind} {relation.name} AS\n{relation.text.strip()}"


def in_order(names: Sequence[str]) -> list[Query]:
    """These relations and those that they read, each after all that it needs."""
    known, found = relations(), dict[str, Query]()
    for name in names:
        if name in known and name not in found:
            found |= {need.name: need for need in in_order(known[name].reads)} | {name: known[name]}
    return list(found.values())


def stored_view(name: str, manifest: Manifest, files: Callable[[Table], str]) -> str:
    """`files` gives SQL for a table's paths. A store of format 1 has no indexes, only events."""
    if STORED[name] in INDEXES and manifest.format_version == 1:
        events = stored_view("stored_events", manifest, files)
        return f"{events};\n\n{definition(catalogue.shipped('format1')[name])}"
    # With Hive partitioning, a parent folder named `run_id=7` would override the column.
    scan = f"read_parquet({files(STORED[name])}, hive_partitioning = false)"
    return f"CREATE OR REPLACE VIEW {name} AS FROM {scan}"


def unglobbed(path: Path) -> str:
    return re.sub(r"([*?\[])", r"[\1]", str(path))


class Session:
    def __init__(
        self,
        tree: Path,
        manifest: Manifest,
        selection: Selection,
        chain: Sequence[str],
        *,
        chain_from_baseline: bool = False,
    ) -> None:
        self.selection = selection
        self._state = tree, manifest
        self._chain = chain
        self._made: set[str] = set()
        self._results: dict[str, pl.DataFrame] = {}  # of our queries, with their defaults
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "temp_directory": os.path.join(
                    tempfile.gettempdir(), f"bootlake-{os.urandom(6).hex()}"
                ),
            }
        )
        with _translated():
            self.connection.execute(
                "SET enable_progress_bar = false; SET parquet_metadata_cache = true"
            )
            wanted = [
                {"label": key, "accepted": list(values)} for key, values in selection.where.items()
            ]
            self._set("wanted", wanted, "STRUCT(label VARCHAR, accepted VARCHAR[])[]")
            self._set("since", selection.since or datetime.min, "TIMESTAMP")
            self._set("until", selection.until or datetime.max, "TIMESTAMP")
            self._set("recent_from", selection.recent_from)
            self._set("recent_to", selection.recent_to)
            self._set("baseline_days", selection.baseline_days)
            self._set("pinned_chain", list(chain), "VARCHAR[]")
            self._set("chain_from_baseline", chain_from_baseline)
        for label in selection.where:
            self.check_label(label)

    def for_check(self, selection: Selection) -> "Session":
        """A session on the same state whose chain of phases comes from its baseline."""
        return Session(*self._state, selection, self._chain, chain_from_baseline=True)

    def run(self, query: Query, given: Mapping[str, object] | None = None) -> pl.DataFrame:
        for parameter, value in query.values(given or {}).items():
            if parameter.type == "LABEL":
                self.check_label(str(value))
            try:
                self._set(
                    f"param_{parameter.name}",
                    _guessed(value) if parameter.type == "ANY" else value,
                    parameter.sql_type,
                )
            except duckdb.Error as error:
                raise UsageError(f"parameter '{parameter.name}': {_message(error)}") from None
        if not query.is_ours:
            return self.sql(query.sql)
        if not given and query.name in self._results:
            return self._results[query.name]
        with self._joins_as_written():
            self._make(query.reads, cache=True)
            frame = self._fetch(query.sql)
        # Sums of floats differ in their last bits from one run of a query to the next.
        frame = frame.with_columns(
            pl.col(name).round(6 if name.endswith(("_s", "_ms")) else 12)
            for name, dtype in frame.schema.items()
            if dtype == pl.Float64
        )
        if not given:
            self._results[query.name] = frame
        return frame

    def caveats(self, query: Query, result: pl.DataFrame) -> list[str]:
        """What a reader of this result must know."""
        about_traces = any(relation.name == "traces" for relation in in_order(query.reads))
        untraced = self.untraced() if about_traces else []
        return [*query.caveats, *untraced, *self.cut_short(query, result), *self.none_chosen()]

    def none_chosen(self) -> list[str]:
        narrowed = self.selection.where or self.selection.since or self.selection.until
        empty = narrowed and not self.rows("SELECT 1 FROM runs LIMIT 1")
        return (
            ["no run fits --since, --until and --where; `query overview` shows all"]
            if empty
            else []
        )

    def cut_short(self, query: Query, result: pl.DataFrame) -> list[str]:
        if "LIMIT $top" not in query.text:
            return []
        top = self.rows("SELECT getvariable('param_top') AS top")[0]["top"]
        remark = f"only the first {top} rows are listed; `query` with -p top=N lists more"
        return [remark] if result.height == top else []

    def untraced(self) -> list[str]:
        (row,) = self.rows(
            "SELECT count(*) FILTER (traces_logged IS NOT TRUE) AS left_out, count(*) AS total"
            " FROM runs"
        )
        remark = (
            f"{row['left_out']} of {row['total']} runs could not log traces (from 1.31 that takes "
            "--v=2) or are fragments with none, and are left out of every figure on slow requests"
        )
        return [remark] if row["left_out"] else []

    def sql(self, text: str) -> pl.DataFrame:
        with _translated():
            statements = self.connection.extract_statements(text)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise QueryError(
                "only one SELECT statement can be run: SQL cannot change the store or write files",
                "-o FILE saves a result; `bootlake schema --duckdb` sets up a DuckDB of your own",
            )
        self.make_all()
        return self._fetch(text)

    def rows(self, text: str, *values: object) -> list[Row]:
        """For bootlake's own small look-ups."""
        self._make(catalogue.parse("", text).reads, cache=True)
        with _translated():
            result = self.connection.execute(text, values)
            names = [column[0] for column in result.description]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def make_all(self) -> None:
        self._make(["runs"], cache=True)
        self._make([*relations(), *STORED], cache=False)
        with _translated():
            self.connection.execute("SET TimeZone = 'UTC'")

    def check_label(self, label: str) -> None:
        if label not in RUN_COLUMNS:
            rows = self.rows(
                "SELECT DISTINCT unnest(map_keys(labels)) AS key FROM stored_runs ORDER BY 1"
            )
            known = [*RUN_COLUMNS, *(row["key"] for row in rows)]
            if label not in known:
                help = f"{did_you_mean(label, known)}the known ones are {', '.join(known)}"
                raise UsageError(f"no run has a label '{label}'", help)

    def find_run(self, text: str) -> Row:
        """The run with this id, this name, or this in its name."""
        found = self.rows(
            "SELECT *, run_id = $1 OR run_name = $1 AS exact FROM runs"
            " WHERE starts_with(run_id, $1) AND length($1) > 5 OR contains(run_name, $1)"
            " QUALIFY exact OR NOT bool_or(exact) OVER () ORDER BY run_name, started_at",
            text,
        )
        if not found:
            raise UsageError(
                f"no run has the id or a name with '{text}'",
                "`bootlake query run_summary` lists them",
            )
        if len(found) > 1:
            lines = [
                f"  {r['run_id']}  {r['started_at']:%Y-%m-%d %H:%M}  {r['run_name']}"
                for r in found[:_CANDIDATES_SHOWN]
            ]
            more = ["  ..."] if len(found) > _CANDIDATES_SHOWN else []
            raise UsageError(
                "\n".join([f"{len(found)} runs match '{text}':", *lines, *more]),
                "give an id, or more of the name",
            )
        return found[0]

    def batches(self, text: str, *values: object) -> Iterator[list[tuple[object, ...]]]:
        self._make(catalogue.parse("", text).reads, cache=True)
        with _translated():
            result = self.connection.execute(text, values)
            while rows := result.fetchmany(10_000):
                yield rows

    @contextmanager
    def _joins_as_written(self) -> Iterator[None]:
        """Our SQL has the small side of each join on the right, where DuckDB builds its table.

        Left to guess how few events a filter leaves, it builds on millions, in gigabytes.
        """
        self.connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        try:
            yield
        finally:
            self.connection.execute("RESET disabled_optimizers")

    def _set(self, name: str, value: object, sql_type: str = "ANY") -> None:
        cast = "" if sql_type == "ANY" else f"::{sql_type}"
        self.connection.execute(f"SET VARIABLE {name} = ?{cast}", [value])

    def _files(self, table: Table) -> str:
        tree, manifest = self._state
        self._set(f"{table.name}_files", [unglobbed(tree / p.path) for p in manifest.of(table)])
        return f"getvariable('{table.name}_files')"

    def _make(self, names: Sequence[str], *, cache: bool) -> None:
        """Relations are made when first read: a small query must not wait for all of them."""
        (_, manifest), needed = self._state, in_order(names)
        read = {*names, *(name for relation in needed for name in relation.reads)}
        with _translated():
            for name in read.intersection(STORED) - self._made:
                self.connection.execute(stored_view(name, manifest, self._files))
                self._made.add(name)
            for relation in needed:
                if relation.name not in self._made:
                    self.connection.execute(definition(relation, cache=cache))
                    self._made.add(relation.name)

    def _fetch(self, text: str) -> pl.DataFrame:
        with _translated():
            # Unlike a read-only connection, `query()` refuses a COPY even inside a WITH.
            self._set("statement", text)
            result = self.connection.sql("FROM query(getvariable('statement'))")
            if any(_NOT_FOR_POLARS.search(str(kind)) for kind in result.types):
                columns = (
                    f"#{at}::VARCHAR AS {quoted}"
                    if _NOT_FOR_POLARS.search(str(kind))
                    else f"#{at} AS {quoted}"
                    for at, (name, kind) in enumerate(
                        zip(result.columns, result.types, strict=True), 1
                    )
                    for quoted in ['"' + name.replace('"', '""') + '"']
                )
                result = result.project(", ".join(columns))
            frame = pl.DataFrame(result)
        # A sum of integers is a HUGEINT, which arrives as a decimal.
        huge = [
            name
            for name, kind in zip(frame.columns, result.types, strict=True)
            if str(kind) == "HUGEINT"
        ]
        fitting = [frame[name].cast(pl.Int64, strict=False) for name in huge]
        return frame.with_columns(
            s for s in fitting if s.null_count() == frame[s.name].null_count()
        )


def _guessed(value: object) -> object:
    """An undeclared parameter is a number if it is written as one."""
    if isinstance(value, str) and re.fullmatch(r"-?(?:0|[1-9]\d{0,17})(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    return value


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, pl.exceptions.PolarsError) as error:
        names_a_table = isinstance(error, duckdb.BinderException | duckdb.CatalogException)
        help = "`bootlake schema` lists the tables and columns" if names_a_table else None
        raise QueryError(_message(error), help) from error
    except RuntimeError as error:
        if "interrupted" in str(error).lower():
            raise KeyboardInterrupt from error
        raise


def _message(error: Exception) -> str:
    return re.split(r"\s+LINE 1: (?:FROM query|SET VARIABLE)", str(error))[0].strip()
