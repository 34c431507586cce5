"""Group rotated files into families, oldest first."""

import re
from collections.abc import Iterable

from bootlake.read.entries import Entry

_PACKED = r"(?P<packed>\.(?:gz|zst|xz|bz2))?"
_ROTATED = re.compile(
    r"(?P<stem>.+)(?:"
    r"\.log[.-](?P<time>\d{8}(?:-\d+)?|\d{4}-\d\d-\d\d)"  # the kubelet; logrotate with dates
    r"|\.log\.(?P<age>\d{1,4})"  # Docker and logrotate: the higher, the older
    r"|-(?P<moment>\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\.\d{3})\.log"  # lumberjack
    rf"){_PACKED}"
)
_KLOG_FILE = re.compile(
    rf"(?P<stem>.+\.log\.INFO)\.(?P<time>\d{{8}}-\d{{6}})\.(?P<pid>\d+){_PACKED}"
)
_MUST_GATHER = re.compile(r"(?P<folder>.*)/rotated/(?P<restart>\d+)\.log")


def is_rotated(path: str) -> bool:
    return not path.endswith(".log") and bool(_ROTATED.fullmatch(path))


def families(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Each file is in one family, most of them alone. Of twins, the compressed one is joined."""
    by_path = {entry.path: entry for entry in sorted(entries, key=lambda entry: entry.named)}
    rotated: dict[str, dict[tuple[int, str], Entry]] = {}
    for path, entry in by_path.items():
        if place := _place(path):
            live, order, packed = place
            if packed or order not in rotated.setdefault(live, {}):
                rotated.setdefault(live, {})[order] = entry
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
    return sorted([*joined, *([entry] for entry in by_path.values())], key=lambda f: f[-1].path)


def _place(path: str) -> tuple[str, tuple[int, str], bool] | None:
    """The live file of a rotated one, its order in the family, and whether it is compressed."""
    if path.endswith((".txt", "r.log")):  # the usual names, at no cost
        return None
    if found := _ROTATED.fullmatch(path):
        order = (-int(found["age"] or 0), found["time"] or found["moment"] or "")
        return f"{found['stem']}.log", order, bool(found["packed"])
    if found := _KLOG_FILE.fullmatch(path):
        return f"{found['stem']}.{found['pid']}", (0, found["time"]), bool(found["packed"])
    return None
