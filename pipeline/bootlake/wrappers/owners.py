"""Whose a line is, by the names or the fields that stand beside it."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from bootlake.wrappers.wrapper import Owner, to_bytes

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
        *(r"container(?:.?name)?$", "component$", "category$", r"log.?stream"),
        *(r"pod(?:.?name|_s)?$", "(?:app|unit|service)$"),
    )
]


def of_names(names: Iterable[str]) -> Owner:
    """The last name is the program's: tools print a namespace, a pod and then its container."""
    kept = [name for name in names if not _NO_NAME.fullmatch(name)]
    return Owner(to_bytes(kept), kept[-1] if kept else "")


def of_fields(fields: Mapping[str, object]) -> Owner:
    """A nested key reads `kubernetes.pod_name`. Every one below `labels.` counts."""
    places, program_key = _telling_keys(tuple(fields))
    names = [str(fields[key]) for key in places if fields[key] not in (None, "")]
    return of_names(names)._replace(program=str(fields.get(program_key) or ""))


@lru_cache(maxsize=256)
def _telling_keys(keys: tuple[str, ...]) -> tuple[list[str], str]:
    places = sorted(key for key in keys if _PLACE_KEY.search(key) and not _CHANGING_KEY.search(key))
    programs = (key for pattern in _PROGRAM_KEYS for key in places if pattern.search(key))
    return places, next(programs, "")
