"""`bootlake-build.json`, the sidecar that a job on any CI can write."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import IO

from bootlake.ci.build import LABEL_KEY, Facts, Sidecar, from_epoch, from_text, outcome_of, whole
from bootlake.errors import InputError, did_you_mean

NAME = "bootlake-build.json"
# The folder's name if that ends with a number or a hash, and otherwise all of its path.
FOLDER = re.compile(r"(?:^.*/(?=(?:[^/]*[-_#])?(?:[0-9]+|[0-9a-f]{7,})$)|^)(?P<build>.+)$")

_LABELS = ("job", "build", "branch", "build_type", "change", "result")
_KEYS = (*_LABELS, "revision", "url", "started_at", "finished_at", "labels")
_BUILD_TYPES = ("periodic", "presubmit", "postsubmit")
_VARIABLE = re.compile(r"\$\{*\s*[A-Za-z_][\w.]*\s*\}*|\$\(.*\)|%[A-Z_]+%")


def _read(file: IO[bytes]) -> Facts:
    try:
        # A number stays as it was written, or the version 1.30 would be 1.3.
        said = json.loads(whole(file), parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        keys = re.findall(r'"([\w./-]{1,60})"\s*:', error.doc[: error.pos][-2000:])
        place = f"after the key '{keys[-1]}'" if keys else f"in line {error.lineno}"
        raise InputError(f"it is no JSON {place}: {error.msg.lower()}") from error
    if not isinstance(said, dict):
        raise InputError('it must hold one object, such as {"job": "e2e", "build": "7"}')
    for key in said:
        if key not in _KEYS:
            help = did_you_mean(key, _KEYS).strip() or "a label of your own goes under 'labels'"
            raise InputError(f"it has the unknown key '{key[:60]}'; {help}")
    labels = _labels(said.pop("labels", None) or {})
    texts = {key: text for key, value in said.items() if (text := _text(key, value))}
    labels |= {key: texts[key] for key in _LABELS if key in texts}
    if "result" in labels:
        labels["result"] = labels["result"].upper()
        if not outcome_of(labels["result"]):
            raise _mistake("result", labels["result"], "passed, failed, aborted or a CI's word")
    if "build_type" in labels:
        labels["build_type"] = labels["build_type"].lower()
        if labels["build_type"] not in _BUILD_TYPES:
            raise _mistake("build_type", labels["build_type"], "periodic, presubmit or postsubmit")
    times = (_time(key, texts.get(key)) for key in ("started_at", "finished_at"))
    return Facts(labels, texts.get("revision"), texts.get("url"), next(times), next(times))


def _labels(given: object) -> dict[str, str]:
    if not isinstance(given, dict):
        raise _mistake("labels", given, 'an object, such as {"cni": "calico"}')
    for key in given:
        if not LABEL_KEY.fullmatch(key):
            raise _mistake("labels", key, "keys of letters, digits and . _ - /")
    values = {key: json.dumps(x) if isinstance(x, bool) else x for key, x in given.items()}
    return {key: text for key, x in values.items() if (text := _text(f"labels.{key}", x))}


def _text(key: str, value: object) -> str:
    """A variable that is not set gives an empty text, which says nothing."""
    if not isinstance(value, str | None):
        raise _mistake(key, value, "a text or a number")
    if _VARIABLE.fullmatch(value or ""):
        raise _mistake(key, value, "the variable's value, which single quotes keep out")
    return (value or "").strip()


def _time(key: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    with suppress(ValueError):
        if re.fullmatch(r"[1-3][0-9]{9}(\.[0-9]+)?", text):
            return from_epoch(float(text))
        if re.fullmatch(r"[1-3][0-9]{12}", text):  # as Jenkins counts
            return from_epoch(int(text) / 1000)
        if moment := from_text(text.removesuffix(" UTC")):
            return moment
    raise _mistake(key, text, "a time such as 2026-05-28T06:00:00Z, or seconds since 1970")


def _mistake(key: str, value: object, wanted: str) -> InputError:
    return InputError(f"the key '{key}' has {json.dumps(value)[:60]}, and takes {wanted}")


SIDECARS = (Sidecar(NAME, _read, marks_build=True),)
