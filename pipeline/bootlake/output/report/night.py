"""What the page, the chat message and the workbook all tell of, and the commands that they give."""

import shlex
from collections.abc import Sequence
from functools import cached_property

from bootlake.check.answers import Answers
from bootlake.output.report import words
from bootlake.output.statuses import statuses_of
from bootlake.query import catalogue
from bootlake.schema import Row

_STANDING = ("standing", "acknowledged")
_EVERY_ROW = 2**31 - 1  # as `top`: a limit on the fleet would let one job crowd the others out


class Night:
    """`place` has options that find the store. `has_files` says that the CSV files are written."""

    def __init__(self, answers: Answers, place: Sequence[str] = (), *, has_files: bool = False):
        self.session, self.result, self.has_files = answers.session, answers.check, has_files
        self.selection, self.statuses = self.session.selection, statuses_of(answers)
        self._by_name = {status.name: status for status in self.statuses}
        self._options = [*place, *self.selection.options(is_pinned=True)]

    def title(self, cohort: str | None) -> str:
        """An earlier night can have had a cohort that this one has not."""
        status = self._by_name.get(cohort or "")
        return words.title(status) if status else cohort or ""

    def show_command(self, row: Row) -> str:
        """For a row's build, or else its run. It gives the same answer after later nights."""
        name = self.builds[row["build_id"]]["name"] if row["build_id"] else row["run_id"]
        return shlex.join(["bootlake", "show", name, *self._options])

    def command(self, *words: str) -> str:
        own = self.selection
        since = ["--since", own.since.isoformat()] if own.since else []
        of_cohorts = (text for _, text in own.conditions if text not in own.within_cohorts)
        where = (word for text in of_cohorts for word in ("--where", text))
        return shlex.join(["bootlake", *words, *self._options, *since, *where])

    @cached_property
    def builds(self) -> dict[str, Row]:
        """The recent ones and those of the findings, each with its one name and time."""
        ids = [row["id"] for each in self.statuses for row in each.cohort.recent_builds]
        ids += self.result.findings["build_id"].drop_nulls().to_list()
        ids += [row["build_id"] for row in self.failed_clusters if row["build_id"]]
        frame = self.session.frame("FROM _builds_named($1::VARCHAR[])", ids)
        return frame.rows_by_key("build_id", named=True, unique=True)

    @cached_property
    def failed_clusters(self) -> list[Row]:
        return self.session.frame("FROM _recent_failures").to_dicts()

    def rows(self, query: str) -> list[Row]:
        return self.session.run(catalogue.shipped()[query]).to_dicts()

    def failed_builds(self) -> list[Row]:
        failed = self.session.run(catalogue.shipped()["failed_builds"], {"top": _EVERY_ROW})
        return failed.filter(period="recent").to_dicts()

    def changes(self) -> list[Row]:
        """The rows of that query, brought up to date with tonight's findings. The latest first."""
        rows = {row["finding_id"]: row for row in self.rows("changes")}
        for row, ending in self.result.ended:
            if row["finding_id"] in rows:
                fixed_on = self.result.night if ending == "fixed" else None
                rows[row["finding_id"]] |= {"status": ending, "fixed_on": fixed_on}
        # What else still stands was found among other runs, with another --where.
        rows = {key: row for key, row in rows.items() if row["status"] not in _STANDING}
        for _, row in self.result.reported:
            status = "acknowledged" if row["acknowledged"] else "standing"
            rows[row["finding_id"]] = row | {"status": status, "fixed_on": None}
        return sorted(rows.values(), key=lambda row: row["since"], reverse=True)
