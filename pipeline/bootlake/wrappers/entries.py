"""An entry is a line of a log as a shipper or a console keeps it: one field among others."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from bootlake.wrappers import owners
from bootlake.wrappers.wrapper import Peeled, to_bytes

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
    text = next((text for text in texts if isinstance(text, str)), None)
    if text is None:
        return None
    return Peeled(
        to_bytes(text).removesuffix(b"\n"),
        fields.get(time_key(tuple(fields))),
        owners.of_fields(fields),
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
    first = {key: record[key] for key in ("level", "ts", "kind", "apiVersion") if key in record}
    if "ts" in record and not isinstance(record["ts"], str):
        first = {"ts": record["ts"]}
    return {"log": json.dumps(first | record, separators=(",", ":"), ensure_ascii=False)} | rest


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
