"""What a night leaves in its folder and in the store, all from one state of the store."""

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
from bootlake.output.report.chat import markdown
from bootlake.output.report.night import Night
from bootlake.output.report.page import html
from bootlake.query.session import Session
from bootlake.query.sql_files import Query
from bootlake.schema import NIGHTS, PAST_FINDINGS, SEEN, Row, make_id, utc_now
from bootlake.store.transaction import Transaction

_OF_TONIGHT = """
FROM stored_{} SEMI JOIN _chosen_cohorts USING (cohort)
WHERE night = getvariable('night') AND scope = getvariable('scope')
"""


def publish(
    answers: Answers,
    transaction: Transaction,
    queries: Collection[Query],
    folder: Path,
    place: list[str],
    notify: Callable[[str], None],
    progress: Callable[[int, int], None],
    failed_input_count: int,
) -> tuple[CheckResult, BootlakeError | None]:
    """A user's broken query must not cost the report, so its error is returned.

    The caller commits the night once the files are written. If it is cut short before that, the
    next night still tells its news.
    """
    session, count = answers.session, max(failed_input_count, answers.check.failed_input_count)
    result = answers.check = replace(answers.check, failed_input_count=count)
    night = Night(answers, place, has_files=True)
    _keep(transaction, session, result)
    session.store.follow(transaction)
    save(folder / "check.csv", formats.render(result.findings, "csv"))
    for name in ("check.xml", "junit_bootlake.xml"):  # Prow's viewer takes only `junit*.xml`
        save(folder / name, result.junit())
    failure = None
    try:
        export(answers, queries, folder, lambda text: notify(f"CSV files: {text}"), progress)
    except BootlakeError as error:
        failure = error
    save(folder / "report.html", html(night).encode())
    save(folder / "report.md", markdown(night).encode())
    save(folder / "metrics.prom", metrics(result, night.statuses, session.selection.recent_end))
    return result, failure


def _keep(transaction: Transaction, session: Session, result: CheckResult) -> None:
    """A night that is run again takes the place of what it kept before."""
    selection = session.selection
    tonight: Row = {"night": selection.night, "scope": selection.scope}
    findings = [
        row
        | tonight
        | {
            "past_finding_id": make_id("p", f"{selection.night} {row['finding_id']}"),
            "cohort": row["cohort"] or "",
        }
        for _, row in result.reported
    ]
    cohorts = {name: each.cohort for name, each in result.by_cohort.items()}
    jobs = {name: cohort.job for name, cohort in cohorts.items() if not cohort.is_retired}
    jobs |= {row["cohort"]: row["job"] for row in (*findings, *(e.row for e in result.ended))}
    outdated = {
        table: session.frame(_OF_TONIGHT.format(table.name.lstrip("_")))
        for table in (PAST_FINDINGS, NIGHTS)
    }
    first_ends = dict(outdated[NIGHTS]["cohort", "judged_to"].iter_rows())
    nights = [
        tonight
        | {
            "night_id": make_id("n", repr((tonight, cohort))),
            "job": job,
            "cohort": cohort,
            "judged_to": min(selection.recent_end, first_ends.get(cohort, selection.recent_end)),
            "judged_at": utc_now(),
            "ends_at_newest": selection.ends_at_newest,
            "endings": {
                row["finding_id"]: ending for row, ending in result.ended if row["cohort"] == cohort
            },
        }
        for cohort, job in jobs.items()
    ]
    seen = session.frame("FROM _newly_seen")
    for table, rows in ((PAST_FINDINGS, findings), (NIGHTS, nights)):
        transaction.delete(table, table.key[0], outdated[table][table.key[0]])
        transaction.upsert(table, table.frame(rows))
    transaction.upsert(SEEN, seen)
