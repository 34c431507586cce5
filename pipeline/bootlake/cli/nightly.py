"""`nightly`, whose output cron mails."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from bootlake import errors
from bootlake.cli import printing
from bootlake.cli.findings import MOST_PRINTED, finding_lines, note_lines
from bootlake.cli.ingest import Inputs, problem_lines, sentence
from bootlake.cli.options import By, Place, Runs, grouped
from bootlake.terminal import visible

if TYPE_CHECKING:
    from bootlake.check.verdict import CheckResult

_MOST_LINES = 40
# Of those, the most for each kind of line. The findings get the rest.
_PROBLEM_LINES, _NOTE_LINES, _ERROR_LINES = 5, 3, 3


@dataclass
class _Mail:
    """Counts the lines that are printed, and keeps each note and problem for `notes.txt`."""

    line_count: int = 0
    notes_left: int = _NOTE_LINES
    unprinted_count: int = 0
    kept: list[str] = field(default_factory=list)

    def write(self, lines: list[str]) -> None:
        printing.write("".join(f"{line}\n" for line in lines))
        self.line_count += len(lines)

    def remark(self, lines: list[str]) -> None:
        for line in lines:
            printing.remark(visible(line))
        self.line_count += len(lines)

    def note(self, text: str) -> None:
        """At once, because a wait for the lock must be seen while it lasts."""
        if (line := f"note: {text}") in self.kept:
            return
        self.kept.append(line)
        if self.notes_left:
            self.notes_left -= 1
            self.remark([line])
        else:
            self.unprinted_count += 1


@grouped
def nightly(
    inputs: Inputs,
    runs: Runs,
    place: Place,
    out: Annotated[
        Path,
        Option(metavar="DIR", help="Where the report, the check, the metrics and the CSVs go."),
    ],
    by: By = None,
    only_new: Annotated[
        bool, Option("--only-new", help="Exit with 4 only for findings that are new tonight.")
    ] = False,
) -> None:
    """Ingest, export, report and check in one go."""
    from bootlake.masking import masked
    from bootlake.output.files import save
    from bootlake.query.selection import select

    printing.progress_lines.are_wanted = "CI" in os.environ  # cron would put them in its mail
    mail, filters = _Mail(), runs.filters
    lake = place.lake(inputs.lock_timeout, mail.note)
    select(**filters, by=by)  # a mistyped date must not show only after an hour's ingest
    with lake.alone():
        summary = lake.ingest(inputs.paths, **inputs.options)
        printing.end_progress()
        mail.remark(problem_lines(summary, _PROBLEM_LINES))
        counts, *guesses = sentence(summary).splitlines()
        mail.write([counts, *guesses])
        failures = [summary.no_log(inputs.paths)] if summary.found_nothing else []
        mail.notes_left = _NOTE_LINES
        result, failure = lake.publish(out, by=by, ingested=summary, **filters)
        failures += [failure] if failure else []
        error_lines = [line for each in failures for line in f"error: {each}".splitlines() if line]
        warnings = [*summary.problems, *(f"warning: {line}" for line in guesses)]
        notes = [*error_lines, *warnings, *mail.kept, *result.remarks]
        save(out / "notes.txt", "".join(f"{visible(masked(line))}\n" for line in notes).encode())
    _conclude(mail, result, out, error_lines, place.show_options(runs, by))
    if (result.new_findings if only_new else result.open_findings).height:
        raise Exit(errors.Exit.FINDINGS)
    if failures:
        raise Exit(errors.Exit.FAILED)
    if summary.has_new_failures or result.is_cut_off:
        raise Exit(errors.Exit.SOME_INPUTS_FAILED)


def _conclude(
    mail: _Mail, result: "CheckResult", out: Path, error_lines: list[str], show: str
) -> None:
    ending = [result.verdict, f"wrote {out / 'report.html'}, and the other files beside it"]
    ending += error_lines[:_ERROR_LINES]
    if more := mail.unprinted_count + len(error_lines[_ERROR_LINES:]):
        ending.append(f"... and {more:,} more in {out / 'notes.txt'}")
    room = _MOST_LINES - mail.line_count - len(ending)
    spare = room - len(finding_lines(result, MOST_PRINTED, show, is_brief=True)) - 1
    notes = note_lines(result, min(max(spare, _NOTE_LINES), MOST_PRINTED))
    mail.write(finding_lines(result, MOST_PRINTED, show, is_brief=True, room=room - len(notes)))
    mail.remark([*notes, *ending])
