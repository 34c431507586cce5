"""With `--audit-log-path=-`, audit lines stand in the API server's log. This takes them out.

They hold secrets, so no piece of one may be left for `events`, which keeps all that it is given.
"""

import re
from collections.abc import Iterator

from bootlake.wrappers.logs import AUDIT_RECORD, KLOG_HEADER, PROGRAM_RECORD

# `stage` comes before the bodies and `stageTimestamp` after, so either end of a cut line has one.
# The legacy format is not read, but has query strings.
_STAGE = re.compile(rb'stage(?:Timestamp|\\*": ?\\*"(?:Req|Res|Panic)|="\w+" ip=")')
_OTHERS_START = rf"(?:{PROGRAM_RECORD}|Trace\[|panic: |fatal error: |[Ee]rror: )".encode()
_OTHERS_LINE, _LATER_OTHERS_LINE = re.compile(_OTHERS_START), re.compile(rb"\n" + _OTHERS_START)
_DEBRIS = re.compile(rb'":\\*["{\[]|audit\.k8s\.io/| AUDIT: id=')
_GLUED = re.compile(rf" ?{AUDIT_RECORD}.*?(?= {KLOG_HEADER}|$)".encode())


def split(text: bytes) -> tuple[bytes, bytes] | None:
    if b"stage" not in text or not _STAGE.search(text):
        return None
    if not _OTHERS_LINE.match(text) and not _LATER_OTHERS_LINE.search(text):
        return text, b""
    own, rest = zip(*_parts(text.split(b"\n")), strict=True)
    return b"\n".join(own), b"\n".join(rest)


def _parts(lines: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """A collector can fold a long line, so all that is no record belongs to an event still open."""
    is_open = is_ending = False
    for line in lines:
        if _OTHERS_LINE.match(line):  # in a flattened log, audit lines follow a record on its line
            yield b"".join(_GLUED.findall(line)).strip(), _GLUED.sub(b"", line)
        elif is_open or _DEBRIS.search(line) or _STAGE.search(line):
            yield line, b""
            is_open |= b"audit.k8s.io/" in line
            is_ending |= b"stageTimestamp" in line
            if is_ending and line.rstrip().endswith(b"}"):
                is_open = is_ending = False
        else:
            yield b"", line
