"""The pods that `kubectl describe` has printed, with their Events.

An Event has only an age there, from a moment that is not printed. So its time is worked out from
the pod's start, and a pull ends when the container with its image starts.
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime

from bootlake.components.fields import in_utc
from bootlake.components.objects.saved import Saved, kept_message, workload_of

_POD = re.compile(r"(?m)^Name: +([\w.-]+)\s*\nNamespace: +([\w.-]+)")
_CONTAINER = re.compile(r"(?m)^    Image: +(\S+)\s*\n((?:    .*\n)*)")
_STATE = re.compile(r"(?m)^    (State|Last State): +\w+\s*\n((?:      .*\n)*)")
_AGE = r"(?:\d{1,5}[ydhms])+"
_EVENT = re.compile(
    rf"(?m)^ +(?:Normal|Warning) +(\w+) +({_AGE})(?: \(x\d+ over ({_AGE})\))? +\S+(?:, \S+)? +(.*)"
)
_SECONDS = {"y": 365 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}


def objects(text: str) -> list[Saved]:
    found, starts = list[Saved](), list(_POD.finditer(text))
    line_number, place = 1, 0
    for start, end in zip(starts, [*(each.start() for each in starts[1:]), None], strict=False):
        line_number += text.count("\n", place, start.start())
        place = start.start()
        found += _of_pod(Saved("pod", start[2], start[1], line_number), text[place:end])
    return found


def _of_pod(pod: Saved, text: str) -> Iterator[Saved]:
    """One with no node has no time at all, and nor has an object of another kind."""
    pod.is_described, pod.scheduled_at = True, _time(_value("Start Time", text))
    if not pod.scheduled_at or "\nContainers:" not in text:
        return
    pod.node = (_value("Node", text) or "").partition("/")[0] or None
    owner_kind, _, owner = (_value("Controlled By", text) or "").partition("/")
    pod.owner_kind = owner_kind or None
    pod.workload = workload_of(pod.name, pod.node, owner_kind, owner)
    pod.restart_count = sum(map(int, re.findall(r"(?m)^    Restart Count: +(\d{1,9})\b", text)))
    pod.images, starts, first_starts = [], [], dict[str, datetime]()
    for image, about in _CONTAINER.findall(text):
        states = dict(_STATE.findall(about))
        pod.images.append(image)
        starts.append(_time(_value("      Started", states.get("State", ""))))
        if "Last State" not in states and starts[-1]:
            first_starts.setdefault(image, starts[-1])
        reason = _value("      Reason", states.get("State", ""))
        if reason not in ("Completed", "PodInitializing") and (reason or "").isalnum():
            pod.reason = pod.reason or reason
    if starts and all(starts):
        pod.started_at = max(filter(None, starts))
    yield pod
    yield from _events(pod, text, pod.scheduled_at, first_starts)


def _events(
    pod: Saved, text: str, scheduled_at: datetime, first_starts: dict[str, datetime]
) -> Iterator[Saved]:
    rows = list(_EVENT.finditer(text, max(text.rfind("\nEvents:"), 0) or len(text)))
    ages = [_age(row[3] or row[2]) for row in rows if row[1] != "FailedScheduling"]
    # Once the first Events have expired, nothing says how old the others are.
    now = scheduled_at + ages[0] if any(row[1] == "Scheduled" for row in rows) else None
    for row in rows:
        reason, last_age, first_age, message = row.groups()
        event = Saved("event", pod.namespace, pod.name, node=pod.node, is_described=True)
        event.line_number = pod.line_number + text.count("\n", 0, row.start())
        event.reason, event.message = reason, kept_message(message)
        if now:
            event.created_at = in_utc(now - _age(first_age or last_age))
            event.ended_at = in_utc(now - _age(last_age))
        image = re.search(r'pulled image "([^"]+)"', message)
        if image and image[1] in first_starts:
            event.created_at = event.ended_at = first_starts[image[1]]
        if event.created_at:
            yield event


def _value(key: str, text: str) -> str | None:
    found = re.search(rf"(?m)^{key}: +([ -~]{{1,300}})", text)
    return found[1].strip() if found else None


def _time(text: str | None) -> datetime | None:
    try:
        return in_utc(parsedate_to_datetime(text or ""))
    except (ValueError, OverflowError):
        return None


def _age(text: str) -> timedelta:
    parts = re.findall(r"(\d+)(\w)", text)
    return timedelta(seconds=min(sum(int(count) * _SECONDS[unit] for count, unit in parts), 1e9))
