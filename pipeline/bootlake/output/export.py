"""Every query as a file of its own, or as a sheet of one workbook."""

from collections.abc import Callable, Collection
from pathlib import Path

import polars as pl

from bootlake.errors import BootlakeError
from bootlake.output import formats
from bootlake.output.files import save
from bootlake.query import caveats, labels
from bootlake.query.session import Session
from bootlake.query.sql_files import Query

_WORKBOOK = "queries.xlsx"


def export(
    session: Session,
    queries: Collection[Query],
    target: Path,
    notify: Callable[[str], None],
    progress: Callable[[int, int], None],
    *,
    split: bool = False,
    format: str = "csv",
) -> list[Path]:
    """`target` is a folder, or a workbook's own name.

    A query that fails is reported at the end, and does not cost the others.
    """
    written, errors, sheets = [], [], dict[str, pl.DataFrame]()
    for done, query in enumerate(queries):
        progress(done, len(queries))
        if any(parameter.default is None for parameter in query.parameters.values()):
            notify(f"{query.name} is not exported: a parameter has no default")
            continue
        try:
            labels.check_parameters(session, query, {})
            rows = session.run(query, split=split)
        except BootlakeError as error:
            errors.append(f"query '{query.name}' failed: {error}")
            continue
        if format == "xlsx":
            sheets[query.name] = rows
        else:
            save(path := target / f"{query.name}.csv", formats.render(rows, "csv"))
            written.append(path)
        for remark in caveats.cut_short(session, query, {}, rows):
            notify(f"{query.name}: {remark}")
    if sheets:
        path = target if target.suffix.lower() == ".xlsx" else target / _WORKBOOK
        save(path, formats.xlsx(sheets))
        written.append(path)
    pooled = [] if split else caveats.pooled(session)
    for remark in (*caveats.untraced(session), *pooled, *caveats.none_chosen(session)):
        notify(remark)
    if errors:
        raise BootlakeError("\n".join(errors))
    return written
