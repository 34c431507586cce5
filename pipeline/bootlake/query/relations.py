"""The tables, views and macros that SQL has: the store's files, and those of `queries/model/`."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import polars as pl

from bootlake import schema
from bootlake.config import Config
from bootlake.query import catalogue, sql_files
from bootlake.schema import ALL_TABLES, LEDGERS, RUN_MILESTONES, Row, Table

Files = Callable[[Table], str]
# The views that read Parquet files, with no run left out.
STORED = {
    "stored_" + ("run_milestones" if table is RUN_MILESTONES else table.name.lstrip("_")): table
    for table in ALL_TABLES
    if table not in LEDGERS
}
SQL_TYPES = {
    schema.TEXT: "VARCHAR",
    schema.INTEGER: "BIGINT",
    schema.REAL: "DOUBLE",
    schema.FLAG: "BOOLEAN",
    schema.TIME: "TIMESTAMP",
    schema.PAIRS: "MAP(VARCHAR, VARCHAR)",
    schema.TEXTS: "VARCHAR[]",
    pl.Date(): "DATE",
}
# Whose events a statement can need, from the fewest runs to the most.
SCOPES = ("shown", "baseline", "history", "store")

_STATEMENT = re.compile(
    r"(?P<header>(?:^--[^\n]*\n)*)^CREATE (?P<kind>\w+) (?P<name>\w+)(?P<body>.*?);\n(?:\n|\Z)",
    re.MULTILINE | re.DOTALL,
)
_DECLARED_COLUMN = re.compile(r"(?m)^    (\w+) (\w+),?(?:  -- (.*))?$")
# A private name, wherever it stands, and a public one where rows are read from it.
_NAME = re.compile(
    r"--[^\n]*|\b(_\w+|stored_\w+|located)\b|\b(?:FROM|JOIN) (?!_|stored_|located)(\w+)"
)
# Patterns are tried together, which is quick until they no longer fit the memory of RE2.
_PATTERNS_AT_ONCE = 50
_NO_OWN_MILESTONES = (
    " AS SELECT '' AS run_id, 0::BIGINT AS seq, NULL::TIMESTAMP AS ts, '' AS milestone LIMIT 0"
)
# These macros have no rows unless that table has. To plan them takes 0.2 s even so.
_SIGNS_IN = {
    "_audit_signs": schema.REQUESTS,
    "_neighbour_signs": schema.COMPONENT_EVENTS,
    "_path_signs": schema.WAITS,
}
_NO_SIGNS = "(spans) AS TABLE SELECT 0::BIGINT AS span LIMIT 0"


@dataclass(frozen=True)
class Relation:
    """A VIEW, a MACRO, or a TABLE, which is worked out once for each command."""

    name: str
    kind: str
    body: str  # what follows its name
    header: str = ""

    @property
    def is_declared(self) -> bool:
        """Whether it is a table with only columns, whose rows come from Python."""
        return self.body.startswith(" (")

    @cached_property
    def described(self) -> sql_files.Query:
        found = sql_files.parse(self.name, self.header)
        if self.is_declared:
            found.columns = {name: text for name, _, text in _DECLARED_COLUMN.findall(self.body)}
        return found

    def statement(self, *, cache: bool = False) -> str:
        """Without `cache`, a table is a mere view."""
        if self.kind == "MACRO":
            return f"CREATE OR REPLACE MACRO {self.name}{self.body}"
        if self.kind == "TABLE" and cache:
            return f"CREATE TABLE {self.name}{self.body}"
        # Binding a view binds all those behind it, which for all views takes seconds.
        return f"CREATE OR REPLACE VIEW {self.name} WITH (DEFER_BINDING){self.body}"

    def filled(self, rows: Iterable[Row]) -> "Relation":
        """A declared table with its rows, as text that any DuckDB can run."""
        types = {name: kind for name, kind, _ in _DECLARED_COLUMN.findall(self.body)}
        data = json.dumps([{name: row.get(name) for name in types} for row in rows], default=str)
        parsed = f"from_json({literal(data)}, {literal(json.dumps([types]))})"
        return replace(self, body=f" AS SELECT unnest({parsed}, recursive := TRUE)")


@cache
def model() -> dict[str, Relation]:
    texts = (path.read_text("utf-8") for path in sorted((catalogue.ROOT / "model").glob("*.sql")))
    found = (statement for text in texts for statement in _STATEMENT.finditer(text))
    return {each["name"]: Relation(**each.groupdict()) for each in found}


class Relations:
    """`files` gives SQL for the paths of a table's parts.

    `gated_files` gives those of a second store, whose rows are laid over the first one's.
    """

    def __init__(self, config: Config, files: Files, gated_files: Files | None = None) -> None:
        self.all = dict(model())
        for name, table in STORED.items():
            rows = _stored(table, files, gated_files)
            rows = _renamed(table, rows) if config.new_names else rows
            self.all[name] = Relation(name, "VIEW", f" AS {rows}")
        if config.milestones:
            self.all["_own_milestones_in"] = _own_milestones_in(config)
        else:  # or every command would open, and check, the parts of `events`
            own = self.all["_own_milestones"]
            self.all[own.name] = replace(own, body=_NO_OWN_MILESTONES)

    @property
    def public(self) -> list[str]:
        return [name for name in self.all if not name.startswith("_")]

    def without_signs_of(self, is_empty: Callable[[Table], bool]) -> None:
        for name, table in _SIGNS_IN.items():
            if is_empty(table):
                self.all[name] = replace(self.all[name], body=_NO_SIGNS)

    def used_by(self, text: str) -> list[str]:
        """The relations that a text of ours names. None of its own names may hide one."""
        return [name for name in _names(text) if name in self.all]

    def behind(self, names: Iterable[str], but: Iterable[str] = ()) -> list[str]:
        """These relations and all that they use, each after what it needs.

        The search does not enter those of `but`.
        """
        found: dict[str, None] = {}
        seen = set(but)

        def visit(name: str) -> None:
            if name not in seen:
                seen.add(name)
                for used in self.used_by(self.all[name].body):
                    visit(used)
                found[name] = None

        for name in names:
            visit(name)
        return list(found)


@cache
def _names(text: str) -> list[str]:
    return list(dict.fromkeys(private or public for private, public in _NAME.findall(text)))


def _own_milestones_in(config: Config) -> Relation:
    """The milestones that a message shows. DuckDB compiles a pattern once only if it is written."""
    groups = []
    for start in range(0, len(config.milestones), _PATTERNS_AT_ONCE):
        group = config.milestones[start : start + _PATTERNS_AT_ONCE]
        any_of = "|".join(f"(?:{each.pattern})" for each in group)
        shown = (_if_matches(each.pattern, literal(each.name)) for each in group)
        groups.append(_if_matches(any_of, f"[{', '.join(shown)}]"))
    body = f"(message) AS list_distinct(flatten([{', '.join(groups)}]))"
    return Relation("_own_milestones_in", "MACRO", body)


def _if_matches(pattern: str, value: str) -> str:
    return f"if(regexp_matches(message, {literal(pattern)}), {value}, NULL)"


def _stored(table: Table, files: Files, gated_files: Files | None) -> str:
    """A change is compared neither with its own stored copy, nor with its earlier builds."""
    own = f"FROM {_parquet(files(table))} AS old"
    if not gated_files:
        return own
    key = table.key[0]
    owners = {"run_id": schema.RUNS, "cluster_id": schema.RUNS, "log_id": schema.COMPONENT_LOGS}
    owner = owners.get(key, table)
    gated = _parquet(gated_files(owner))
    own += f" ANTI JOIN {gated} AS new ON old.{key} = new.{owner.key[0]}"
    if table is schema.RUNS:
        own += (
            f" ANTI JOIN {gated} AS opener ON old.cluster_id = opener.run_id"
            f" ANTI JOIN {gated} AS pushed ON old.labels['change'] = pushed.labels['change']"
            " AND old.labels['build_type'] = 'presubmit'"
        )
    return f"{own} UNION ALL BY NAME FROM {_parquet(gated_files(table))}"


def _renamed(table: Table, rows: str) -> str:
    """With each job under the name that it has now."""
    if "job" not in table.schema:
        return rows
    new = {
        "job": "_job_now(job)",
        "labels": "if(job IS NULL, labels, map_concat(labels, MAP {'job': _job_now(job)}))",
        "cohort": "coalesce(replace(cohort, 'job=' || job, 'job=' || _job_now(job)), cohort)",
    }
    columns = (f"{value} AS {name}" for name, value in new.items() if name in table.schema)
    return f"SELECT * REPLACE ({', '.join(columns)}) FROM ({rows})"


def _parquet(files: str) -> str:
    # With Hive partitioning, a parent folder named `run_id=7` would override the column.
    return f"read_parquet({files}, hive_partitioning = false)"


def literal(value: object) -> str:
    """Where no value can be bound, this is the one place that quotes it."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {literal(each)}' for key, each in value.items())}}}"
    if value is None:
        return "NULL"
    return "'" + str(value).replace("'", "''") + "'"
