"""The first sheets of the workbook, which can be sent on as they are."""

from collections.abc import Mapping, Sequence
from datetime import date

import polars as pl

from bootlake.check.answers import Answers
from bootlake.output.formats import for_a_sheet
from bootlake.output.report import words
from bootlake.output.report.night import Night
from bootlake.output.statuses import KIND_IN_WORDS
from bootlake.output.workbook import Sheet, workbook
from bootlake.schema import Row

_DAY, _COUNT, _SECONDS, _SHARE = "d mmm yyyy", "#,##0", "#,##0.0", "0.0%"
_MORE_SECONDS, _MORE_SHARE = "+#,##0.0;-#,##0.0;0.0", "+0.0%;-0.0%;0.0%"
_TOTALS, _FAILURES = "Median total time (s)", "Failure rate"
_NOTE = (
    "The total time runs from the start of a cluster's first API server to its job's last "
    "milestone, as that is today. The failure rate is that of the builds that passed or failed. "
    "Each change is of the median, against the whole month before. Months and days are in UTC."
)
# Each heading, with the column that it shows and its number format.
Columns = Mapping[str, tuple[str, str | None]]
_SUMMARY: Columns = {
    "Job": ("title", None),
    "Month": ("period", "mmm yyyy"),
    "Days covered": ("days", None),
    "Builds": ("build_count", _COUNT),
    "Failed builds": ("failed_count", _COUNT),
    "Failure rate": ("failure_rate", _SHARE),
    "Clusters": ("cluster_count", _COUNT),
    "Total time, median (s)": ("total_p50_s", _SECONDS),
    "Total time, 95th percentile (s)": ("total_p95_s", _SECONDS),
    "Change on the month before": ("change_share", _MORE_SHARE),
    "Phase that changed most": ("phase", None),
    "Phase changed by (s)": ("phase_change_s", _MORE_SECONDS),
    "Step that changed most": ("step", None),
    "Step changed by (s)": ("step_change_s", _MORE_SECONDS),
}
_CHANGES: Columns = {
    "Job": ("title", None),
    "Since": ("since", _DAY),
    "Finding": ("finding", None),
    "What happened": ("detail", None),
    "Status": ("status", None),
    "Fixed on": ("fixed_on", _DAY),
    "What else changed": ("changed", None),
    "Cause": ("why", None),
    "Acknowledged because": ("acknowledged", None),
}
_TIME_SPENT: Columns = {
    "Job": ("title", None),
    "Time spent on": ("spent_on", None),
    "Median (s)": ("p50_s", _SECONDS),
    "Share": ("share", _SHARE),
    "95th percentile (s)": ("p95_s", _SECONDS),
    "In the step": ("step", None),
}


def with_first_sheets(answers: Answers, by_query: Mapping[str, pl.DataFrame]) -> bytes:
    """Three queries come first, in words. The others follow as they are, unless they are empty."""
    night = Night(answers)
    months = _titled(night, night.rows("summary"))
    by_month = {
        _TOTALS: _by_month(months, "total_p50_s", _SECONDS),
        _FAILURES: _by_month(months, "failure_rate", _SHARE),
    }
    summary = _sheet([_month(row) for row in months], _SUMMARY)
    summary.charted = [name for name, sheet in by_month.items() if sheet.rows.height]
    summary.note = _NOTE
    changes, spent = _titled(night, night.changes()), _titled(night, night.rows("time_spent"))
    sheets = {
        "Summary": summary,
        "Changes": _sheet([_change(row) for row in changes], _CHANGES),
        "Time spent": _sheet([_spent(row) for row in spent], _TIME_SPENT),
        **by_month,
    }
    for name, rows in by_query.items():
        if name not in ("summary", "changes", "time_spent"):
            sheets[f"{name} 2" if name in sheets else name] = Sheet(for_a_sheet(rows))
    return workbook({name: sheet for name, sheet in sheets.items() if sheet.rows.height})


def _titled(night: Night, rows: list[Row]) -> list[Row]:
    return [row | {"title": night.title(row["cohort"])} for row in rows]


def _sheet(rows: Sequence[Row], columns: Columns) -> Sheet:
    """A column with nothing in it is left out."""
    values = {heading: [row[name] for row in rows] for heading, (name, _) in columns.items()}
    filled = {heading: own for heading, own in values.items() if set(own) - {None}}
    formats = {heading: own for heading, (_, own) in columns.items() if own}
    return Sheet(pl.DataFrame(filled), formats)


def _month(row: Row) -> Row:
    first, last = row["first_day"].day, words.short_day(row["last_day"])
    days = last if row["first_day"] == row["last_day"] else f"{first} to {last}"
    own = row | {"days": days, "phase": row["phase"] and words.subject_of("slower", row["phase"])}
    if not row["build_count"]:  # nothing has said what its builds are
        own |= {"build_count": None, "failed_count": None}
    digits = {"change_share": 3, "phase_change_s": 1, "step_change_s": 1}  # or a cell shows -0.0
    return own | {name: row[name] and round(row[name], n) + 0.0 for name, n in digits.items()}


def _change(row: Row) -> Row:
    return row | {
        "finding": KIND_IN_WORDS[row["finding"]],
        "detail": words.past_finding(row),
        "status": words.STATUS[row["status"]],
        "changed": row["changed"] and words.changed(row),
        "why": row["why"] and words.why(row["why"]),
    }


def _spent(row: Row) -> Row:
    step = None if row["activity"] == "step" else row["step"]
    return row | {"spent_on": words.spent_on(row), "step": step}


def _by_month(months: list[Row], column: str, number_format: str) -> Sheet:
    """What a chart reads: a row for each job, and a column for each month, with none skipped."""
    values = {(r["title"], r["period"]): r[column] for r in months if r[column] is not None}
    titles, periods = dict.fromkeys(title for title, _ in values), [day for _, day in values]
    every: list[date] = []
    if periods:
        every = pl.date_range(min(periods), max(periods), "1mo", eager=True).to_list()
    columns = {f"{day:%b %Y}": [values.get((title, day)) for title in titles] for day in every}
    frame = pl.DataFrame({"Job": list(titles), **columns})
    return Sheet(frame, dict.fromkeys(columns, number_format))
