"""`bootlake schema --duckdb`: a script that sets up the tables and views in stock DuckDB."""

from pathlib import Path

from bootlake.config import Config
from bootlake.query import variables
from bootlake.query.relations import Relations
from bootlake.query.selection import BASELINE_DAYS, HISTORY_DAYS, select
from bootlake.schema import Table
from bootlake.store.manifest import Manifest
from bootlake.store.parts import unglobbed

_SETTINGS = f"""\
-- Change these to narrow the tables, as --since, --until and --where do.
SET VARIABLE since = TIMESTAMP '0001-01-01';
SET VARIABLE until = TIMESTAMP '9999-12-31';
SET VARIABLE wanted = []::{variables.WANTED_TYPE};
SET VARIABLE unwanted = []::{variables.WANTED_TYPE};
SET VARIABLE recent_from = make_timestamp(epoch_us(now())) - INTERVAL 24 HOUR;
SET VARIABLE recent_to = make_timestamp(epoch_us(now())) + INTERVAL 24 HOUR;
SET VARIABLE baseline_days = {BASELINE_DAYS};

SET VARIABLE recent_end = getvariable('recent_to');
SET VARIABLE history_days = {HISTORY_DAYS};
"""
_UNUSED_LISTS = ("shown_runs", "gated_runs", "gated_cohorts")


def init_script(tree: Path, manifest: Manifest, config: Config) -> str:
    def files(table: Table) -> str:
        return _literal(unglobbed(tree / table.name) + "/*.parquet")

    relations = Relations(manifest.format_version, files)
    settings = [
        variables.Variable("cohort_labels", list(select(by=config.by).by), "VARCHAR[]"),
        *(variables.Variable(name, [], "VARCHAR[]") for name in _UNUSED_LISTS),
        *variables.constants(config),
    ]
    constants = [
        f"SET VARIABLE {name} = {_literal(value)}::{sql_type}" for name, value, sql_type in settings
    ]
    definitions = map(relations.flat_statement, relations.behind(relations.all))
    # A statement can end in a comment, so its semicolon gets a line of its own.
    return _SETTINGS + "".join(f"{statement}\n;\n\n" for statement in (*constants, *definitions))


def _literal(value: object) -> str:
    """A script cannot bind values, so this is the one place that quotes them."""
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_literal(each)}' for key, each in value.items())}}}"
    if value is None:
        return "NULL"
    return "'" + str(value).replace("'", "''") + "'"
