"""Everything that a night leaves in its folder, all from one state of the store."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from bootlake.check.check import check
from bootlake.check.result import CheckResult
from bootlake.config import Config
from bootlake.errors import BootlakeError
from bootlake.output import formats
from bootlake.output.export import export
from bootlake.output.files import save
from bootlake.output.report import page
from bootlake.query.session import Session
from bootlake.query.sql_files import Query


def publish(
    session: Session,
    config: Config,
    queries: Collection[Query],
    folder: Path,
    notify: Callable[[str], None],
    progress: Callable[[int, int], None],
    failed_input_count: int,
) -> tuple[CheckResult, BootlakeError | None]:
    """A user's broken query must not cost the report, so its error is returned."""
    result = replace(check(session, config), failed_input_count=failed_input_count)
    save(folder / "check.csv", formats.render(result.findings, "csv"))
    save(folder / "check.xml", result.junit())
    failure = None
    try:
        export(session, queries, folder, notify, progress)
    except BootlakeError as error:
        failure = error
    save(folder / "report.html", page.html(session, result).encode())
    save(folder / "report.md", page.markdown(session, result).encode())
    return result, failure
