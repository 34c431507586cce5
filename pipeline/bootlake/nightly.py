"""Everything that a night leaves in its folder, all from one state of the store."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from bootlake.check.answers import Answers
from bootlake.check.verdict import CheckResult
from bootlake.errors import BootlakeError
from bootlake.output import formats
from bootlake.output.export import export
from bootlake.output.files import save
from bootlake.output.metrics import metrics
from bootlake.output.report.page import html
from bootlake.output.report.summary import markdown
from bootlake.output.statuses import statuses_of
from bootlake.query.sql_files import Query


def publish(
    answers: Answers,
    queries: Collection[Query],
    folder: Path,
    notify: Callable[[str], None],
    progress: Callable[[int, int], None],
    failed_input_count: int,
) -> tuple[CheckResult, BootlakeError | None]:
    """A user's broken query must not cost the report, so its error is returned."""
    session, result, statuses = answers.session, answers.check, statuses_of(answers)
    result = replace(result, failed_input_count=max(failed_input_count, result.failed_input_count))
    save(folder / "check.csv", formats.render(result.findings, "csv"))
    save(folder / "check.xml", result.junit())
    failure = None
    try:
        export(session, queries, folder, lambda text: notify(f"CSV files: {text}"), progress)
    except BootlakeError as error:
        failure = error
    selection = session.selection
    save(folder / "report.html", html(session, result, statuses).encode())
    save(folder / "report.md", markdown(result, statuses, selection).encode())
    save(folder / "metrics.prom", metrics(result, statuses, selection.recent_end))
    return result, failure
