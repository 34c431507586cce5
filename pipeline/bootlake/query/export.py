"""Every query as a CSV file."""

from collections.abc import Callable, Collection
from pathlib import Path

from bootlake.errors import BootlakeError
from bootlake.query import formats
from bootlake.query.catalogue import Query
from bootlake.query.session import Session


def export(
    session: Session,
    queries: Collection[Query],
    folder: Path,
    notify: Callable[[str], None],
    progress: Callable[[int, int], None],
) -> list[Path]:
    """A query that fails is reported at the end, and does not cost the others."""
    written, errors = [], []
    for done, query in enumerate(queries):
        progress(done, len(queries))
        if any(parameter.default is None for parameter in query.parameters.values()):
            notify(f"{query.name} is not exported: a parameter has no default")
            continue
        try:
            rows = session.run(query)
        except BootlakeError as error:
            errors.append(f"query '{query.name}' failed: {error}")
            continue
        formats.save(path := folder / f"{query.name}.csv", formats.render(rows, "csv"))
        written.append(path)
        for remark in session.cut_short(query, rows):
            notify(f"{query.name}: {remark}")
    for remark in (*session.untraced(), *session.none_chosen()):
        notify(remark)
    if errors:
        raise BootlakeError("\n".join(errors))
    return written
