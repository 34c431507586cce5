"""With `--audit-log-path=-`, audit lines stand in the API server's log. This takes them out.

They hold secrets, so no piece of one may be left for `events`, which keeps all that it is given.
"""

import re

from bootlake.wrappers.logs import AUDIT_RECORD, KLOG_HEADER, PROGRAM_RECORD

# `stage` comes before the bodies and `stageTimestamp` after, so either end of a cut line has one.
_STAGE = re.compile(rb'"stage(?:Timestamp)?\\*": ?\\*"(?:Re(?:quest|sponse)|Panic|\d{4}-)')
_OTHERS_START = rf"(?:{PROGRAM_RECORD}|Trace\[|panic: |fatal error: |Error: )".encode()
_OTHERS_LINE, _LATER_OTHERS_LINE = re.compile(_OTHERS_START), re.compile(rb"\n" + _OTHERS_START)
_JSON_DEBRIS = re.compile(rb'":\\*["{\[]')
_GLUED = re.compile(rf" ?{AUDIT_RECORD}.*?(?= {KLOG_HEADER}|$)".encode())


def split(text: bytes) -> tuple[bytes, bytes] | None:
    if b'"stage' not in text or not _STAGE.search(text):
        return None
    if not _OTHERS_LINE.match(text) and not _LATER_OTHERS_LINE.search(text):
        return text, b""
    own, rest = zip(*map(_parts, text.split(b"\n")), strict=True)
    return b"\n".join(own), b"\n".join(rest)


def _parts(line: bytes) -> tuple[bytes, bytes]:
    if _OTHERS_LINE.match(line):  # in a flattened log, audit lines follow a record on its line
        return b"".join(_GLUED.findall(line)).strip(), _GLUED.sub(b"", line)
    return (line, b"") if _JSON_DEBRIS.search(line) or _STAGE.search(line) else (b"", line)
