"""`bootlake schema --duckdb`: a script that sets up the tables and views in stock DuckDB."""

from collections.abc import Sequence
from pathlib import Path

from bootlake.query import variables
from bootlake.query.relations import Relations
from bootlake.schema import Table
from bootlake.store.manifest import Manifest
from bootlake.store.parts import unglobbed

_SETTINGS = f"""\
-- Change these to narrow the tables, as --since, --until and --where do.
SET VARIABLE since = TIMESTAMP '0001-01-01';
SET VARIABLE until = TIMESTAMP '9999-12-31';
SET VARIABLE wanted = []::{variables.WANTED_TYPE};
SET VARIABLE recent_from = make_timestamp(epoch_us(now())) - INTERVAL 24 HOUR;
SET VARIABLE recent_to = make_timestamp(epoch_us(now())) + INTERVAL 24 HOUR;
SET VARIABLE baseline_days = 14;
SET VARIABLE chain_from_baseline = false;
"""


def init_script(tree: Path, manifest: Manifest, chain: Sequence[str]) -> str:
    def files(table: Table) -> str:
        return _literal(unglobbed(tree / table.name) + "/*.parquet")

    relations = Relations(manifest.format_version, files)
    constants = [
        f"SET VARIABLE {name} = {_literal(value)}::{sql_type}"
        for name, value, sql_type in variables.constants(chain)
    ]
    definitions = map(relations.statement, relations.behind(relations.all))
    return _SETTINGS + "".join(f"{statement};\n\n" for statement in (*constants, *definitions))


def _literal(value: object) -> str:
    """A script cannot bind values, so this is the one place that quotes them."""
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return "'" + str(value).replace("'", "''") + "'"
