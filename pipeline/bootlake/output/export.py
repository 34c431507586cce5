"""Every query as a CSV file."""

from collections.abc import Callable, Collection
from pathlib import Path

from bootlake.errors import BootlakeError
from bootlake.output import formats
from bootlake.output.files import save
from bootlake.query import caveats, labels
from bootlake.query.session import Session
from bootlake.query.sql_files import Query


def export(
    session: Session,
    queries: Collection[Query],
    folder: Path,
    notify: Callable[[str], None],
    progress: Callable[[int, int], None],
    *,
    split: bool = False,
) -> list[Path]:
    """A query that fails is reported at the end, and does not cost the others."""
    written, errors = [], []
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
        save(path := folder / f"{query.name}.csv", formats.render(rows, "csv"))
        written.append(path)
        for remark in caveats.cut_short(session, query, {}, rows):
            notify(f"{query.name}: {remark}")
    pooled = [] if split else caveats.pooled(session)
    for remark in (*caveats.untraced(session), *pooled, *caveats.none_chosen(session)):
        notify(remark)
    if errors:
        raise BootlakeError("\n".join(errors))
    return written
