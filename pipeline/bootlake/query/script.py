"""`bootlake schema --duckdb`: a script that sets up the tables and views in stock DuckDB."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from bootlake.query import relations
from bootlake.query.relations import literal
from bootlake.query.session import Session
from bootlake.schema import Table
from bootlake.store.parts import unglobbed

_HEAD = """\
-- The chains, usual times and findings in this script are those of {end:%Y-%m-%d %H:%M} UTC.
-- Write it anew after an ingest.
SET asof_loop_join_threshold = 0;
"""
# The other tables become views, so that DuckDB starts at once.
_SMALL_TABLES = ("_chosen_runs", "_long_histories", "_runs", "_clusters", "_builds", "_logs")


def init_script(session: Session, notify: Callable[[str], None]) -> str:
    store = session.store
    # An older store lacks some tables. Those that were made for this command must outlive it.
    lacking = [part for part in store.manifest.parts if store.path(part) != store.tree / part.path]
    kept = Path(tempfile.mkdtemp(prefix="bootlake-")) if lacking else store.tree
    for part in lacking:
        (kept / part.table).mkdir(exist_ok=True)
        shutil.copy(store.path(part), kept / part.path)
    if lacking:
        notify(f"the script needs {kept} too, until `bootlake store compact` upgrades the store")

    def files(table: Table) -> str:
        folder = kept / table.name if (kept / table.name).exists() else store.tree / table.name
        return literal(unglobbed(folder) + "/*.parquet")

    known = relations.Relations(session.config, files)
    statements = [
        f"SET VARIABLE {name} = {literal(value)}::{sql_type}"
        for name, value, sql_type in session.variables()
    ]
    for name in known.behind(known.public):
        relation = known.all[name]
        if relation.is_declared:
            statements.append(relation.filled(session.answer(name)).statement())
        else:
            text = relation.statement(cache=name in _SMALL_TABLES)
            statements.append(text.replace("CREATE TABLE", "CREATE OR REPLACE TEMP TABLE", 1))
    # A statement can end in a comment, so its semicolon gets a line of its own.
    head = _HEAD.format(end=session.selection.recent_end)
    return head + "".join(f"{statement}\n;\n\n" for statement in statements)
