"""The steps in Zuul's `job-output.json`, in kubetest2's `junit_runner.xml`, and in GitHub's API."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from xml.etree import ElementTree

from bootlake.ci.build import time_in
from bootlake.components.fields import Lines, in_utc
from bootlake.components.steps.step import (
    LONGEST_S,
    Outcome,
    Step,
    error_of,
    excuse,
    safe_error,
    safe_name,
    script_name,
)
from bootlake.errors import InputError

_STAGES = {"pre": "pre-run", "run": "run", "post": "post-run", "cleanup": "cleanup-run"}
_ON_GITHUB: dict[str, Outcome] = {"success": "passed", "failure": "failed", "skipped": "skipped"}


def of_zuul(text: str) -> list[Step]:
    steps, lines = list[Step](), Lines(text)
    try:
        for playbook in json.loads(text):
            steps += _of_playbook(playbook, len(steps) + 1, lines)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise InputError("it is cut off, or is not the JSON that Zuul writes") from None
    return steps


def _of_playbook(playbook: dict[str, Any], seq: int, lines: Lines) -> Iterator[Step]:
    if not (plays := playbook.get("plays")):
        return
    stage = _STAGES.get(playbook.get("phase", ""))
    start = plays[0]["play"]["duration"]["start"]
    own = Step("playbook", safe_name(playbook["playbook"]), _time(start), lines.of(start), stage)
    tasks = []
    for task in (task for play in plays for task in play.get("tasks") or ()):
        times, results = task["task"]["duration"], list((task.get("hosts") or {}).values())
        name = task["task"].get("name") or next((each.get("action") for each in results), "")
        step = Step("task", safe_name(name or ""), _time(times["start"]), lines.of(times["start"]))
        step.stage, step.parent_seq = stage, seq
        step.role = safe_name((task.get("role") or {}).get("name") or "") or None
        step.end(_time(times.get("end")))
        step.retry_count = max([int(each.get("attempts") or 1) - 1 for each in results], default=0)
        if failed := [each for each in results if each.get("failed") or each.get("unreachable")]:
            step.outcome, step.error = "failed", error_of(failed[0])
        elif times.get("end"):
            is_skipped = results and all(each.get("skipped") for each in results)
            step.outcome = "skipped" if is_skipped else "passed"
        tasks.append(step)
    own.end(_time(plays[-1]["play"]["duration"].get("end")))
    if stats := list((playbook.get("stats") or {}).values()):
        has_failed = any(each.get("failures") or each.get("unreachable") for each in stats)
        failures = [step for step in tasks if step.outcome == "failed"]
        # Here an ignored failure looks like any other.
        count = max(int(each.get("rescued") or 0) + int(each.get("ignored") or 0) for each in stats)
        excuse(failures, has_failed=has_failed, rescued_count=count)
        own.outcome = "failed" if has_failed else "passed"
    yield from (own, *tasks)


def _time(text: str | None) -> datetime | None:
    return in_utc(datetime.fromisoformat(text)) if text else None


def of_kubetest2(text: str) -> list[Step]:
    """They have durations, and no starts."""
    steps, lines = [], Lines(text)
    try:
        for case in ElementTree.fromstring(text).iter("testcase"):
            step = Step("step", safe_name(case.get("name", "")), None, lines.of("<testcase"))
            seconds = float(case.get("time", "nan"))
            step.duration_s = seconds if 0 <= seconds < LONGEST_S else None
            step.outcome = "passed" if case.find("skipped") is None else "skipped"
            if (failure := case.find("failure")) is not None:
                said = failure.get("message") or (failure.text or "").strip().partition("\n")[0]
                step.outcome, step.error = "failed", safe_error(said)
            steps.append(step)
    except (ElementTree.ParseError, ValueError):
        raise InputError("it is cut off, or is not the XML that kubetest2 writes") from None
    return steps


def of_github(text: str) -> list[Step]:
    """They have whole seconds. One that has not begun has no time."""
    steps, lines = [], Lines(text)
    try:
        job = json.loads(text)["job"]
        lines.of('"steps":')
        for said in job.get("steps") or ():
            name, started_at = str(said.get("name")), time_in(said, "started_at")
            step = Step("step", script_name(name), started_at, lines.of('"name":'))
            step.end(time_in(said, "completed_at"))
            step.outcome = _ON_GITHUB.get(said.get("conclusion"), "unknown")
            step.stage = "cleanup" if name.startswith(("Post ", "Complete job")) else None
            if step.outcome == "failed" and job.get("conclusion") == "success":
                step.outcome = "ignored"
            steps += [step] if started_at else []
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError("it is cut off, or is not the JSON of a job on GitHub") from None
    return steps
