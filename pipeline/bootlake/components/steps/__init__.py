"""The steps of a build: from a console whose lines have times, or from a report of the CI."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import polars as pl

from bootlake import schema
from bootlake.ci import github
from bootlake.ci.zuul import JOB_OUTPUT
from bootlake.components.component import Deriver
from bootlake.components.fields import FieldLog, whole
from bootlake.components.messages import CUT
from bootlake.components.neighbour import Totals
from bootlake.components.steps import console, reports
from bootlake.components.steps.step import Step
from bootlake.wrappers.logs import LAST_WORDS, PROGRAM_RECORD, RECORD_START

if TYPE_CHECKING:
    from bootlake.wrappers.families import Family

_ZUUL_JSON = re.compile(r'\s*\[\s*\{.{0,2000}?"(?:playbook|plays)":', re.DOTALL)
_RUNNERS_XML = re.compile(r"junit_runner[^/]*\.xml(?:\.gz)?$")
_CONSOLE = re.compile(rf"(?m)^{console.STAMP}|section_start:\d|Running with gitlab-runner")
# A runtime or a collector has stamped the log of a program.
_OF_A_PROGRAM = re.compile(rf"\S+ std(?:out|err) [FP] |[^\n]{{0,200}}?(?:{PROGRAM_RECORD})")
# A line that neither is a record, nor goes on with a trace, a value or a stack.
_OF_THE_JOB = re.compile(
    rb'(?m)^(?!%b|%b|time="|Trace\[|\t| >|goroutine \d|created by |\[signal |\S+\(.*\)$).+'
    % (RECORD_START, LAST_WORDS.encode())
)
_SMALL_BYTES = 16 << 20
STEP_END = pl.col("started_at") + pl.duration(microseconds=(pl.col("duration_s") * 1e6).round())


class Steps(FieldLog):
    name, cost = "steps", 0.2
    events, time_column = schema.LOGGED_STEPS, "started_at"

    def to_fetch(self, paths: Sequence[str]) -> list[str]:
        def named(name: str) -> list[str]:
            return [path for path in paths if path.endswith((f"/{name}", f"/{name}.gz"))]

        of_zuul = named(JOB_OUTPUT) or named("job-output.json")
        return [*of_zuul, *filter(_RUNNERS_XML.search, paths)]

    def could_read(self, head: str, path: str) -> bool:
        if _RUNNERS_XML.search(path) or path.endswith(f"/{github.JOB}") or _ZUUL_JSON.match(head):
            return True
        return not _OF_A_PROGRAM.match(head) and bool(_CONSOLE.search(head))

    def rows(self, head: str, blocks: Iterator[bytes], family: "Family") -> list[Step]:
        file = family.newest.file
        if _RUNNERS_XML.search(file.path):
            return reports.of_kubetest2(whole(blocks))
        if file.path.endswith(f"/{github.JOB}"):
            return reports.of_github(whole(blocks))
        if not _ZUUL_JSON.match(head):
            return console.steps(blocks)
        if JOB_OUTPUT in family.build.said and file.size > _SMALL_BYTES:
            return []  # the text has all its steps, and takes little memory to read
        return reports.of_zuul(whole(blocks))

    def of_logs(self, text: bytes) -> bytes:
        return _OF_THE_JOB.sub(CUT.encode(), text)

    def identity(self, rows: Sequence[Step]) -> str:
        """A console keeps it as it grows."""
        first = rows[0]
        return repr((first.name, first.started_at or [each.duration_s for each in rows]))

    def deriver(self) -> Deriver:
        of_event = {"started_at": pl.col("started_at"), "ended_at": STEP_END}
        return Totals(self.events, of_event, [pl.min("started_at"), pl.max("ended_at")])
