"""An entry is a line of a log as a shipper or a console keeps it: one field among others."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from bootlake.wrappers.logs import KLOG_HEADER
from bootlake.wrappers.wrapper import Owner, Peeled, epoch_us, to_bytes

# The names of the fields, the likeliest first. Case, a leading `@` and a nest do not count.
TEXT_KEYS = (
    *("log", "message", "line", "log_s", "logmessage", "logentry", "textpayload", "_raw"),
    *("content", "body", "msg"),
)
_TIME_KEYS = ("time", "timestamp", "timegenerated", "_time", "datetime", "date", "ts")
_BARE_KEY = re.compile(r"^.*[.@]| *[\[(].*")  # Log Analytics writes `TimeGenerated [UTC]`
# What Fluent Bit and Fluentd keep beside a JSON record whose keys they have merged into theirs.
_SHIPPERS_KEYS = {"kubernetes", "docker", "stream", "_p", "logtag"}
_SHIPPERS_OTHER_KEYS = {"log", "date", "time", "@timestamp", "tag", "hostname"}


def peeled(entry: Mapping[str, Any]) -> Peeled | None:
    """None if no field has a line."""
    fields = dict(_flat(entry))
    texts = (fields[key] for key in _named(tuple(fields), TEXT_KEYS))
    text = max((text for text in texts if isinstance(text, str)), key=bool, default=None)
    if text is None:
        return None
    if "sourceLocation.file" in fields and not re.match(KLOG_HEADER, text):
        text = _klog_header(fields) + text
    return Peeled(
        to_bytes(text).removesuffix(b"\n"),
        fields.get(time_key(tuple(fields))),
        owner_of_fields(fields),
        to_bytes(fields.get("stream")),
        partial="P" in (fields.get("_p"), fields.get("logtag")),
    )


def time_key(keys: tuple[str, ...]) -> str:
    return next(iter(_named(keys, _TIME_KEYS)), "")


def unmerged(entry: dict[str, Any]) -> dict[str, Any] | None:
    """With a JSON record that the shipper has parsed back in `log`. None if it is no entry."""
    nest = next((key for key, value in entry.items() if _is_record(value)), None)
    if nest:
        record, rest = entry[nest], {key: entry[key] for key in entry if key != nest}
    elif not _is_record(entry):
        return entry
    elif _SHIPPERS_KEYS.isdisjoint(entry):
        return None
    else:
        record = {key: entry[key] for key in _keys_of_record(list(entry))}
        rest = {key: entry[key] for key in entry if key not in record}
    return {"log": as_line(record)} | rest


def as_line(record: dict[str, Any]) -> str:
    """A JSON record, starting as it did when its program wrote it."""
    first: dict[str, Any] = {key: record[key] for key in ("level", "ts") if key in record}
    if "auditID" in record:
        first = {"kind": "Event", "apiVersion": "audit.k8s.io/v1"}
    elif not isinstance(record.get("ts", ""), str):
        first = {"ts": record["ts"]}
    return json.dumps(first | record, separators=(",", ":"), ensure_ascii=False)


def _klog_header(fields: Mapping[str, Any]) -> str:
    """GKE's Cloud Logging takes it off, and keeps what it said in fields."""
    time = epoch_us(fields.get("timestamp"))
    if not time or not (file := fields.get("sourceLocation.file")):
        return ""
    letter = {"WARNING": "W", "ERROR": "E", "CRITICAL": "F"}.get(str(fields.get("severity")), "I")
    moment = datetime(1970, 1, 1) + timedelta(microseconds=time)
    pid, line = fields.get("jsonPayload.pid") or 0, fields.get("sourceLocation.line") or 0
    return f"{letter}{moment:%m%d %H:%M:%S.%f} {pid} {file}:{line}] "


def _is_record(value: object) -> bool:
    return isinstance(value, dict) and ({"ts", "msg"} <= value.keys() or "auditID" in value)


def _keys_of_record(keys: list[str]) -> list[str]:
    """Unless the keys were sorted, what a shipper has added comes after its `kubernetes`."""
    if "kubernetes" in keys and "msg" in keys[: keys.index("kubernetes")]:
        keys = keys[: keys.index("kubernetes")]
    return [key for key in keys if key not in _SHIPPERS_KEYS | _SHIPPERS_OTHER_KEYS]


def _flat(entry: Mapping[str, Any], nest: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in entry.items():
        if isinstance(value, dict) and nest.count(".") < 2:
            yield from _flat(value, f"{nest}{key}.")
        else:
            yield nest + key, value


@lru_cache(maxsize=256)
def _named(keys: tuple[str, ...], names: tuple[str, ...]) -> list[str]:
    """The keys that have one of these names, the outermost first."""
    bare = {key: _BARE_KEY.sub("", key).lower() for key in keys}
    found = [key for key in keys if bare[key] in names]
    return sorted(found, key=lambda key: (key.count("."), names.index(bare[key])))


# Whose a line is, by the names or the fields that stand beside it.

_LEVEL = (
    r"(?:\w+\.)?(?:debug?|dbg|info?|notice|warn(?:ing)?|wrn|err(?:or?)?|crit(?:ical)?|fatal?|ftl)"
    r"|unknown|default"
)
_CALENDAR = "[ap]m|mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# These change from line to line within one log. The last two are a caller and a time taken.
_NO_NAME = re.compile(
    rf"[IWEFP]|(?i:(?:std)?(?:out|err)|{_LEVEL}|{_CALENDAR})|.*\.go(?::\d+)?|[\d.]+m?s"
)
_PLACE_KEY = re.compile(
    r"(?i)^labels\.|pod|container|docker|log.?stream|log.?group|^@log$|host|node|computer|instance"
    r"|^server$|agent\.name|cluster|namespace|resource.?id|component|category|unit|service|job"
    r"|(?:^|\.)(?:app|tag|source|file|path)$|file.?(?:name|path)$"
)
_CHANGING_KEY = re.compile(r"(?i)level|severity|time|annotations|^kubernetes\.labels|_ips?$")
# The likeliest to name the program come first.
_PROGRAM_KEYS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        *(r"container(?:.?name)?$", "component(?:_name)?$", "category$", r"log.?stream"),
        *(r"pod(?:.?name|_s)?$", "(?:app|unit|service)$"),
    )
]


def owner_of_names(names: Iterable[str]) -> Owner:
    """The last name is the program's: tools print a namespace, a pod and then its container."""
    kept = [name for name in names if not _NO_NAME.fullmatch(name)]
    return Owner(to_bytes(kept), kept[-1] if kept else "")


def owner_of_fields(fields: Mapping[str, object]) -> Owner:
    """A nested key reads `kubernetes.pod_name`. Every one below `labels.` counts."""
    places, program_key = _telling_keys(tuple(fields))
    names = [str(fields[key]) for key in places if fields[key] not in (None, "")]
    return owner_of_names(names)._replace(program=str(fields.get(program_key) or ""))


@lru_cache(maxsize=256)
def _telling_keys(keys: tuple[str, ...]) -> tuple[list[str], str]:
    places = sorted(key for key in keys if _PLACE_KEY.search(key) and not _CHANGING_KEY.search(key))
    programs = (key for pattern in _PROGRAM_KEYS for key in places if pattern.search(key))
    return places, next(programs, "")
