"""Everything that a night leaves in its folder, all from one state of the store."""

from collections.abc import Callable, Collection
from pathlib import Path

from bootlake.config import Config
from bootlake.errors import BootlakeError
from bootlake.query import formats
from bootlake.query.catalogue import Query
from bootlake.query.check import CheckResult, check
from bootlake.query.export import export
from bootlake.query.session import Session
from bootlake.report import page


def publish(
    session: Session,
    config: Config,
    queries: Collection[Query],
    folder: Path,
    by: str | None,
    notify: Callable[[str], None],
    progress: Callable[[int, int], None],
) -> tuple[CheckResult, BootlakeError | None]:
    """A user's broken query must not cost the report, so its error is returned."""
    result = check(session, config, by)
    formats.save(folder / "check.csv", formats.render(result.findings, "csv"))
    formats.save(folder / "check.xml", result.junit())
    failure = None
    try:
        export(session, queries, folder, notify, progress)
    except BootlakeError as error:
        failure = error
    formats.save(folder / "report.html", page.html(session, result).encode())
    formats.save(folder / "report.md", page.markdown(session, result).encode())
    return result, failure
