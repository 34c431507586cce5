"""Every query as a file of its own or as a sheet of one workbook, and the answers as Parquet."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from bootlake.check.answers import Answers
from bootlake.errors import BootlakeError, QueryError
from bootlake.output import formats
from bootlake.output.files import save
from bootlake.query import caveats, labels
from bootlake.query.session import Session
from bootlake.query.sql_files import Query
from bootlake.schema import LABELS_WITH_COLUMNS

Write = Callable[[Path, pl.DataFrame], None]
_WORKBOOK = "queries.xlsx"
_WITH_LABELS = ("builds", "bootstraps")
# With the order of their rows.
_TABLES = {
    "builds": "started_at, build_id",
    "bootstraps": "started_at, cluster_id",
    "phases": "started_at, cluster_id, phase_number, to_milestone",
    "delays": "started_at, cluster_id, to_milestone",
    "findings": "",
    "critical_path": "cluster_id, started_at",
}


def export(
    answers: Answers,
    queries: Collection[Query],
    target: Path,
    notify: Callable[[str], None],
    progress: Callable[[int, int], None],
    *,
    format: str = "csv",
) -> list[Path]:
    """`target` is a folder, or a workbook's own name.

    A query or a table that fails is reported at the end, and does not cost the others.
    """
    session, written, errors, sheets = answers.session, [], [], dict[str, pl.DataFrame]()
    with _writer() as write:
        # These come first: to sort `phases` takes the most memory, and queries keep their tables.
        for name in () if target.suffix.lower() == ".xlsx" else _TABLES:
            try:
                _write_table(session, name, target / "tables" / f"{name}.parquet", write)
            except QueryError as error:
                errors.append(f"table '{name}' failed: {error}")
        for done, query in enumerate(queries):
            progress(done, len(queries))
            if any(parameter.default is None for parameter in query.parameters.values()):
                notify(f"{query.name} is not exported: a parameter has no default")
                continue
            try:
                labels.check_parameters(session, query, {})
                rows = session.run(query)
            except BootlakeError as error:
                errors.append(f"query '{query.name}' failed: {error}")
                continue
            if format == "xlsx":
                sheets[query.name] = rows
            else:
                write(path := target / f"{query.name}.csv", rows)
                written.append(path)
            for remark in caveats.cut_short(session, query, {}, rows):
                notify(f"{query.name}: {remark}")
    if format == "xlsx":
        from bootlake.output.report.sheets import with_first_sheets  # late: it needs XlsxWriter

        path = target if target.suffix.lower() == ".xlsx" else target / _WORKBOOK
        save(path, with_first_sheets(answers, sheets))
        written.append(path)
    for remark in caveats.of_shown_runs(session, reads_traces=True):
        notify(remark)
    if errors:
        raise BootlakeError("\n".join(errors))
    return written


@contextmanager
def _writer() -> Iterator[Write]:
    """A file is written while the next queries run, which saves 5% of a large `nightly`."""

    def write(path: Path, rows: pl.DataFrame) -> None:
        save(path, formats.render(rows, path.suffix.removeprefix(".")))

    writes = []
    with ThreadPoolExecutor(1) as thread:
        yield lambda path, rows: writes.append(thread.submit(write, path, rows))
    for each in writes:
        each.result()


def _write_table(session: Session, name: str, path: Path, write: Write) -> None:
    text = f"FROM {name} ORDER BY {order}" if (order := _TABLES[name]) else f"FROM {name}"
    if name == "phases":
        save(path, session.parquet(text))
    else:
        rows = session.frame(text)
        write(path, _with_label_columns(rows) if name in _WITH_LABELS else rows)


def _with_label_columns(rows: pl.DataFrame) -> pl.DataFrame:
    """Since pandas and spreadsheets misread a map."""
    labels, rows = rows["labels"], rows.drop("labels")
    taken, columns = {column.lower() for column in rows.columns}, []
    for key in labels.map.keys().explode().drop_nulls().unique().sort():
        if key in rows.columns and key in LABELS_WITH_COLUMNS:
            continue
        own = key
        while own.lower() in taken:  # DuckDB takes no account of case
            own = f"label_{own}"
        taken.add(own.lower())
        columns.append(labels.map.get(pl.lit(key)).alias(own))
    return rows.hstack(columns)
