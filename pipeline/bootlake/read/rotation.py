"""Group rotated files into families, oldest first."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from bootlake.read.files import InputFile

_PACKED = r"(?P<packed>\.(?:gz|zst|xz|bz2))?"
_TIME = r"\d{8,14}(?:[-_T]\d+)?|\d{4}[-._]\d\d[-._]\d\d(?:[-._T]\d[\d:_-]*)?"
_ROTATED = re.compile(
    r"(?P<live>.+(?:\.(?:log|txt|out|json)|/syslog|/messages))(?:"
    rf"[._-](?P<time>{_TIME})"  # the kubelet; logrotate with dates
    r"|\.(?P<age>\d{1,4})"  # Docker and logrotate: the higher, the older
    rf"){_PACKED}"
)
_LUMBERJACK = re.compile(
    rf"(?P<stem>.+)-(?P<time>\d{{4}}-\d\d-\d\dT\d\d-\d\d-\d\d\.\d{{3}})\.log{_PACKED}"
)
_AZURE_BLOB = re.compile(rf"(?P<stem>.+)/(?P<time>y=\d+(?:/[mdh]=\d\d){{4}})/PT1H\.json{_PACKED}")
_KLOG_FILE = re.compile(
    rf"(?P<stem>.+\.log\.INFO)\.(?P<time>\d{{8}}-\d{{6}})\.(?P<pid>\d+){_PACKED}"
)
# klog's own files repeat every warning and error in the INFO file.
_KLOG_REPEAT = re.compile(r"\.(?:WARNING|ERROR|FATAL)(?:\.\d{8}-\d{6}\.\d+)?(?:\.gz)?$")
_MUST_GATHER = re.compile(r"(?P<folder>.*)/rotated/(?P<restart>\d+)\.log")


def is_rotated(path: str) -> bool:
    return bool(_place(path))


def live_path(path: str) -> str:
    """What a file has in common with all that rotation or compression can make of it."""
    place = _place(path)
    live = place[0] if place else path.removesuffix(".gz")
    if found := _MUST_GATHER.fullmatch(live):
        return f"{found['folder']}/current.log"
    return live.removesuffix(".txt") if live.endswith(".log.txt") else live


def reason_to_skip(path: str) -> str | None:
    """Why a file that was found in a folder holds nothing that its family lacks."""
    if path.endswith(".tmp"):
        return "a rotation in progress"
    if _KLOG_REPEAT.search(path):
        return "its records are in the INFO file too"
    return None


def families(files: Iterable[InputFile]) -> list[list[InputFile]]:
    """Each file is in one family, most of them alone. Of `x.1` and `x.1.gz`, the second joins."""
    by_path = {file.path: file for file in sorted(files, key=lambda file: file.named)}
    rotated: dict[str, dict[tuple[int, str], InputFile]] = {}
    for path, file in by_path.items():
        if place := _place(path):
            live, order, packed = place
            if packed or order not in rotated.setdefault(live, {}):
                rotated.setdefault(live, {})[order] = file
    newest_restart = {
        f"{found['folder']}/current.log": found.string
        for found in sorted(
            filter(None, map(_MUST_GATHER.fullmatch, rotated)), key=lambda m: int(m["restart"])
        )
    }
    current_of = {live: current for current, live in newest_restart.items()}
    joined = []
    for live, older in rotated.items():
        family = [by_path.pop(older[order].path) for order in sorted(older)]
        for path in (live, f"{live}.gz", f"{live}.txt", current_of.get(live, "")):
            if path in by_path:
                family.append(by_path.pop(path))
                break
        joined.append(family)
    return sorted([*joined, *([file] for file in by_path.values())], key=lambda f: f[-1].path)


def by_live_path(files: Iterable[InputFile]) -> dict[str, list[InputFile]]:
    """The families. Of `x` and `x.gz`, only one can stand for the live file."""
    found, taken = families(files), dict[str, list[InputFile]]()
    for family in sorted(found, key=len, reverse=True):
        live, path = live_path(family[0].path), family[-1].path
        taken[live if live not in taken else f"{path} beside it"] = family
    return dict(sorted(taken.items(), key=lambda each: each[1][-1].path))


def missing_before(paths: Sequence[str]) -> dict[str, str]:
    """For each file of a family that follows a gap, the name of a file that is missing.

    Only numbers can show that. An hour with no file may have had nothing to log.
    """
    gaps = {}
    for older, newer in pairwise(paths):
        before, after = _ROTATED.fullmatch(older), _ROTATED.fullmatch(newer)
        if before and before["age"] and not (after and after["time"]):
            due = int(before["age"]) - 1
            if due > (int(after["age"]) if after else 0):
                gaps[newer] = f"{before['live'].rpartition('/')[2]}.{due}"
    return gaps


def _place(path: str) -> tuple[str, tuple[int, str], bool] | None:
    """The live file of a rotated one, its order in the family, and whether it is compressed."""
    if found := _ROTATED.fullmatch(path):
        live = found["live"]
    elif found := _LUMBERJACK.fullmatch(path):
        live = f"{found['stem']}.log"
    elif found := _KLOG_FILE.fullmatch(path):
        live = f"{found['stem']}.{found['pid']}"
    elif found := _AZURE_BLOB.fullmatch(path):
        live = f"{found['stem']}/PT1H.json"
    else:
        return None
    age, time = found.groupdict().get("age"), re.sub(r"\D", "", found["time"] or "")
    if len(time) == 8 and time[4:6] == "20":  # no month, so the year comes last
        month, day = (time[2:4], time[:2]) if time[2:4] <= "12" else (time[:2], time[2:4])
        time = time[4:] + month + day
    return live, (-int(age or 0), time), bool(found["packed"])
