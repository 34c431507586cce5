"""The steps in a CI's console: Zuul's, GitHub's, GitLab's, and the runs of Ansible in any."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import chain

import polars as pl

from bootlake.components.clocks import ZONE_STEP_S
from bootlake.components.fields import in_utc
from bootlake.components.steps.step import (
    Outcome,
    Step,
    error_of,
    excuse,
    safe_error,
    safe_name,
    script_name,
)
from bootlake.errors import InputError
from bootlake.read.files import EPOCH

STAMP = r"\[?(?P<time>\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)\]?"
# Zuul puts a host before what it streams, GitLab a stream's number, and Ansible's own log a pid.
_MARGIN = r" +(?:\| |\d\d[OE][ +]|p=\d+ [^|]*\| +)?(?:(?P<host>[\w.:-]+(?: -> [\w.:-]+)?) \| )?"
# What a line can say, by the name of the method that takes it.
_SAYINGS = {
    "playbook_start": r"((?:PRE-|POST-|CLEANUP-)?RUN) START: \[(?:\w+ : )?(.*?)(?:@[^@]*)?\]\s*$",
    "playbook_end": r"(?:PRE-|POST-|CLEANUP-)?RUN END (\w+)",
    "banner": r"(TASK|LOOP|RUNNING HANDLER|PLAY) (?:\[(.*)\]|RECAP)(?: \[CHECK MODE\])? ?(\**)\s*$",
    "recap": r"(?:\S+ +: )?ok[:=] ?\d+ +changed[:=] ?\d+ +unreachable[:=] ?(\d+) +failed[:=] ?(\d+)"
    r"(?:.* rescued[:=] ?(\d+))?",
    "retry": r"FAILED - RETRYING: (?:\[([^\]]*)\])?",
    "ignoring": r"(\.\.\.ignoring|ERROR: Ignoring Errors)",
    "result": r"(ok|changed|skipping|included|fatal|failed): (\[.*|/\S+ for .*)",
    "zuul_result": r"(ok|changed|skipping|ERROR)(?:\s*$|: (?:Runtime|Item|Conditional|No items))",
    "field": r' +"?(msg|stderr)"?: (.*)',
    "stage": r"(?:[A-Z]+ +)?(?:Running \S+ > (\w+)\s*$|\[?\S+ [➜>] (\w+)\]?:? Execut(ing|ed.*))",
    "group": r"##\[group\](Run .*)|Post job cleanup\.|Cleaning up orphan processes",
    "job_error": r"##\[error\](.*)|ERROR: (Job failed.*)",
}
_SAID = {name: re.compile(pattern) for name, pattern in _SAYINGS.items()}
_SECTION = re.compile(r"section_(start|end):(\d{10}):([\w.-]+)")
_STAMPED = re.compile(STAMP)
_ANY_SAYING = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _SAYINGS.items())
_LINE = re.compile(f"(?:{STAMP}{_MARGIN})?(?:{_ANY_SAYING})")
# Each of them, and each section, has one of these.
_WORDS = [
    *("RUN ", "TASK [", "LOOP [", "HANDLER [", "PLAY ", "FAILED - ", "...ignoring", "ERROR", "ok:"),
    *("| ok", "changed", "skipping", "included: ", "fatal: ", "failed: ", "msg", "stderr"),
    *(" > ", "➜", "##[", "Post job ", "Cleaning up ", "section_"),
]
_MOST_STEPS, _MOST_CLEANING = 1_000_000, 10
_ZONE_STEP, _SKEW = timedelta(seconds=ZONE_STEP_S), timedelta(minutes=5)


def steps(blocks: Iterator[bytes]) -> list[Step]:
    console, count, rest, last_at = _Console(), 0, b"", None
    for block in chain(blocks, [b"\n"]):
        text, end, rest = (rest + block).rpartition(b"\n")
        rest = rest[: 1 << 20]
        if not end:
            continue
        # Few lines count, and polars finds them without a Python string for each.
        lines = pl.Series([text.decode(errors="replace")]).str.split("\n").explode()
        is_wanted = lines.str.contains_any(_WORDS)
        for place, line in zip(is_wanted.arg_true(), lines.filter(is_wanted), strict=True):
            console.read(line, count + place + 1)
        count += len(lines)
        stamps = (found["time"] for found in map(_STAMPED.match, lines[-20:][::-1]) if found)
        last_at = next(filter(None, map(_time, stamps)), last_at)
    console.finish(last_at)
    return console.steps


def _time(text: str | None) -> datetime | None:
    try:
        return in_utc(datetime.fromisoformat(text or ""))
    except ValueError:
        return None


@dataclass
class _Run:
    """One Ansible at work: Zuul's own, or one whose output a host streams."""

    task: Step | None = None
    stage: Step | None = None
    result: dict[str, str] = field(default_factory=dict)  # of the task, if it has failed
    retries: dict[str | None, int] = field(default_factory=dict)  # of the task, by host
    failed: list[Step] = field(default_factory=list)  # since its playbook began
    last_failed: dict[str, Step] = field(default_factory=dict)  # by host
    has_failed: bool = False
    rescued_count: int = 0
    is_in_recap: bool = False


class _Console:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._open: list[Step] = []  # the CI's own steps, the outermost first
        self._zuul = _Run()
        self._nested: dict[str | None, _Run] = {}  # by the host that streams it
        self._streamed: list[Step] = []  # in Zuul's present task
        self._streamed_at = self._now = EPOCH
        self._line_number = 0
        self._host: str | None = None

    def read(self, line: str, line_number: int) -> None:
        self._line_number = line_number
        if sections := _SECTION.findall(line):
            stamp = _STAMPED.match(line)
            for edge, seconds, name in sections:
                self._now = _time(stamp and stamp["time"]) or EPOCH + timedelta(0, int(seconds))
                self._section(edge, name)
        elif (found := _LINE.match(line)) and (name := found.lastgroup):
            if not (moment := _time(found["time"])) and name != "job_error":
                return
            self._now, self._host = moment or self._now, found["host"]
            if said := _SAID[name].match(line, found.start(name)):
                getattr(self, f"_{name}")(*said.groups())

    def finish(self, last_at: datetime | None) -> None:
        """Zuul's own log ends in the task that uploads it."""
        self._now = max(self._now, last_at or self._now) + self._shift(None)
        is_of_github = self._open and self._open[-1].name.startswith("Run ")
        self._close(0, "passed" if is_of_github else "unknown")

    def _begin(self, kind: str, name: str, parent: Step | None) -> Step:
        if len(self.steps) == _MOST_STEPS:
            raise InputError(f"it has more than {_MOST_STEPS:,} steps, the limit")
        step = Step(kind, safe_name(name), self._now, self._line_number, seq=len(self.steps) + 1)
        if parent:
            step.parent_seq, step.stage = parent.seq, parent.stage
        self.steps.append(step)
        return step

    def _end(self, step: Step | None, outcome: Outcome) -> None:
        """The `outcome` is for one that has shown none."""
        if step:
            step.end(self._now)
            step.outcome = outcome if step.outcome == "unknown" else step.outcome

    def _close(self, depth: int, outcome: Outcome) -> None:
        """End the CI's own steps from this depth on, with whatever still runs in them."""
        self._end_zuul_task(outcome)
        while len(self._open) > depth:
            self._end(self._open.pop(), outcome)

    def _end_zuul_task(self, outcome: Outcome) -> None:
        shift = self._shift(self._now)
        for step in self._streamed:
            step.started_at = step.started_at and step.started_at + shift
        for run in self._nested.values():
            self._end(run.task, "failed" if outcome == "failed" else "unknown")
            self._end(run.stage, "failed" if run.has_failed else outcome)
        self._end(self._zuul.task, outcome)
        self._nested, self._streamed, self._zuul.task = {}, [], None

    def _shift(self, task_end: datetime | None) -> timedelta:
        """A host stamps what it streams in its own zone. This moves that into Zuul's task."""
        task_start = self._zuul.task and self._zuul.task.started_at
        if not (task_start and self._streamed and (first := self._streamed[0].started_at)):
            return timedelta()
        if first < task_start - _SKEW:
            return -((first - task_start + _SKEW) // _ZONE_STEP) * _ZONE_STEP
        if task_end and self._streamed_at > task_end + _SKEW:
            return (task_end + _SKEW - self._streamed_at) // _ZONE_STEP * _ZONE_STEP
        return timedelta()

    def _run(self) -> _Run:
        if self._streamed:
            self._streamed_at = self._now
        return self._nested.setdefault(self._host, _Run())

    def _begin_nested(self, kind: str, name: str, run: _Run) -> Step:
        step = self._begin(kind, name, run.stage or self._zuul.task or [None, *self._open][-1])
        if self._zuul.task:
            self._streamed.append(step)
            self._streamed_at = self._now
        return step

    def _playbook_start(self, stage: str, path: str) -> None:
        if not self._host:
            self._close(0, "unknown")
            self._zuul, self._open = _Run(), [self._begin("playbook", path, None)]
            self._open[0].stage = stage.lower()

    def _playbook_end(self, result: str) -> None:
        if self._host or not self._open:
            return
        if result != "RESULT_NORMAL":
            tasks = (run.task for run in (self._zuul, *self._nested.values()))
            for step in filter(None, [*self._open, *tasks]):
                step.error = step.error or f"the playbook ended with {result}"
        self._close(0, "failed" if self._zuul.has_failed or result != "RESULT_NORMAL" else "passed")

    def _banner(self, word: str, title: str | None, stars: str) -> None:
        """Zuul's own have no stars."""
        if stars:
            run = self._run()
            self._end(run.task, "passed")
        elif self._host:
            return
        else:
            run = self._zuul
            self._end_zuul_task("passed")
        if run.is_in_recap:
            run.failed, run.last_failed, run.has_failed, run.rescued_count = [], {}, False, 0
        run.task, run.result, run.retries, run.is_in_recap = None, {}, {}, title is None
        if word != "PLAY" and title is not None:
            role, _, name = title.partition(" : ") if " : " in title else ("", "", title)
            parent = [None, *self._open][-1]
            begun = (
                self._begin_nested("task", name, run)
                if stars
                else self._begin("task", name, parent)
            )
            run.task, begun.role = begun, safe_name(role) or None

    def _recap(self, lost: str, failed: str, rescued: str | None) -> None:
        run = self._zuul if self._zuul.is_in_recap else self._run()
        if run.is_in_recap:
            run.has_failed |= bool(int(lost) or int(failed))
            run.rescued_count = max(run.rescued_count, int(rescued or 0))
            excuse(run.failed, has_failed=run.has_failed, rescued_count=run.rescued_count)

    def _retry(self, host: str | None) -> None:
        run = self._run() if self._run().task else self._zuul
        if run.task:
            run.retries[host] = run.retries.get(host, 0) + 1
            run.task.retry_count = max(run.retries.values())

    def _ignoring(self, words: str) -> None:
        run = self._zuul if words.startswith("ERROR") else self._run()
        if run.task and run.task in run.failed[-1:]:
            run.failed.pop().outcome = "ignored"

    def _result(self, word: str, rest: str) -> None:
        run = self._run()
        self._take(run, word)
        self._go_on(run, word, rest[1:].partition("]")[0].partition(" ")[0])
        if word in ("fatal", "failed"):
            with suppress(ValueError, RecursionError):
                result = json.JSONDecoder().raw_decode(rest, rest.rindex('=> {"') + 3)[0]
                self._explain(run, {key: result.get(key) for key in ("msg", "stderr")})

    def _go_on(self, run: _Run, word: str, host: str) -> None:
        """A host that has failed runs only a few tasks that clean up, unless it was rescued."""
        if word == "fatal" and run.task:
            run.last_failed[host] = run.task
        elif run.task and (failure := run.last_failed.get(host)):
            failure.went_on |= run.task.seq - failure.seq > _MOST_CLEANING
            failure.outcome = "ignored" if failure.went_on else failure.outcome

    def _zuul_result(self, word: str) -> None:
        self._take(self._zuul, word)

    def _take(self, run: _Run, word: str) -> None:
        """Of the results for several hosts or items, a failure counts, and then any work."""
        if not (task := run.task):
            return
        if word in ("fatal", "failed", "ERROR"):
            task.outcome = "failed"
            run.failed += [] if task in run.failed[-1:] else [task]
        elif task.outcome in ("unknown", "skipped"):
            task.outcome = "skipped" if word == "skipping" else "passed"

    def _field(self, key: str, value: str) -> None:
        """Of a result that is printed on many lines, as JSON or YAML."""
        run = self._run() if self._run().task else self._zuul
        with suppress(ValueError, RecursionError):
            value = json.JSONDecoder().raw_decode(value)[0]
        self._explain(run, {key: str(value).strip("'|>-+ ")})

    def _explain(self, run: _Run, fields: dict[str, str]) -> None:
        if run.task and run.task.outcome == "failed":
            run.result = fields | {key: value for key, value in run.result.items() if value}
            run.task.error = error_of(run.result)

    def _stage(self, old_name: str | None, name: str | None, tense: str | None) -> None:
        """Older versions of molecule print only when a stage begins."""
        run = self._run()
        self._end(run.task, "unknown")
        self._end(run.stage, "failed" if run.has_failed or "Failed" in (tense or "") else "passed")
        run = self._nested[self._host] = _Run()
        if old_name or tense == "ing":
            run.stage = self._begin_nested("stage", old_name or name or "", run)
            run.stage.stage = run.stage.name

    def _group(self, title: str | None) -> None:
        """On GitHub, `endgroup` closes only a step's header."""
        self._close(0, "passed")
        if title:
            self._open = [self._begin("step", script_name(title), None)]

    def _job_error(self, of_github: str | None, of_gitlab: str | None) -> None:
        """GitLab says it last, when the sections that clean up have run."""
        scripts = (step for step in reversed(self.steps) if step.name.startswith("step_"))
        step = next(scripts, None) if of_gitlab else [None, *self._open][-1]
        if step and step.kind == "step":
            step.outcome = "failed"
            step.error = step.error or safe_error(of_github or of_gitlab or "")

    def _section(self, edge: str, name: str) -> None:
        names = [step.name for step in self._open]
        if edge == "start":
            self._open.append(self._begin("step", name, [None, *self._open][-1]))
        elif name in names:
            self._close(len(names) - 1 - names[::-1].index(name), "passed")
