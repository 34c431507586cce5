"""With `--audit-log-path=-`, audit lines stand in the API server's log. This takes them out.

They hold secrets, so no piece of one may be left for `events`, which keeps all that it is given.
A collector can fold a long line, glue a piece of it to a record, or begin a file in the middle.
Where it is in doubt whose a line is, it goes to the audit, which keeps nothing of a broken one.
"""

import re

from bootlake.text import has_any
from bootlake.wrappers.logs import AUDIT_RECORD, KLOG_HEADER, LAST_WORDS, PROGRAM_RECORD

# Two of these come before the bodies and two after, so either end of a cut line has one, wherever
# it is folded. The legacy format is not read, but has query strings.
_START, _ENDS = b"audit.k8s.io/", (b"ReceivedTimestamp", b"stageTimestamp")
_SIGN = re.compile(
    rb'stage(?:Timestamp|\\*": ?\\*"(?:Req|Res|Panic)|="\w+" ip=")|ReceivedTimestamp'
    rb'|": ?\\*"audit\.k8s\.io/'
)
_DEBRIS = re.compile(rb'":\\*["{\[]|audit\.k8s\.io/| AUDIT: id=')
_OTHERS_START = rf"(?:{PROGRAM_RECORD}|Trace\[|{LAST_WORDS})".encode()
_OTHERS_LINE = re.compile(_OTHERS_START)
_RECORD_LINE = re.compile(rf"{PROGRAM_RECORD}|Trace\[".encode())
_LATER_OTHERS_LINE = re.compile(rb'\n(?!\{"kind")' + _OTHERS_START)
# In a flattened log, an event follows a record on its line. Its body can quote other records.
_GLUED = re.compile(
    rf" ?{AUDIT_RECORD}(?:(?:(?!{AUDIT_RECORD}).)*?stageTimestamp)?.*?(?= {KLOG_HEADER}|$)".encode()
)
_BEFORE_RECORD = re.compile(rf"(?= {KLOG_HEADER})".encode())
_LONG_LINE_BYTES = 1000  # the server's own lines are shorter


def split(text: bytes) -> tuple[bytes, bytes] | None:
    if not has_any(text, (b"stage", _ENDS[0], _START)) or not _SIGN.search(text):
        return None
    if not _OTHERS_LINE.match(text) and not _LATER_OTHERS_LINE.search(text):
        return text, b""
    own, rest = map(list, zip(*map(_parts, text.split(b"\n")), strict=True))
    for place in _inside_events(own, rest):
        own[place], rest[place] = own[place] + rest[place], b""
    return b"\n".join(own), b"\n".join(rest)


def _parts(line: bytes) -> tuple[bytes, bytes]:
    """What of a line shows itself to be the audit's, and the rest."""
    if not _OTHERS_LINE.match(line):
        is_audit = len(line) >= _LONG_LINE_BYTES or _DEBRIS.search(line) or _SIGN.search(line)
        return (line, b"") if is_audit else (b"", line)
    if not _SIGN.search(line) and _START not in line:
        return b"", line
    records = _BEFORE_RECORD.split(_GLUED.sub(b"", line))
    own = [*_GLUED.findall(line), *filter(_SIGN.search, records)]
    return b"".join(own).strip(), b"".join(each for each in records if not _SIGN.search(each))


def _inside_events(own: list[bytes], rest: list[bytes]) -> list[int]:
    """The other lines that stand between the pieces of an event, and may hold one themselves."""
    found: list[int] = []
    since: list[int] = []  # the other lines since an event began or ended
    fold = 0  # the length of the first piece, while an event is open
    is_ending = False

    def take(long_bytes: int, spared: re.Pattern[bytes] = _OTHERS_LINE) -> None:
        found.extend(
            at for at in since if len(rest[at]) >= long_bytes or not spared.match(rest[at])
        )

    for place, piece in enumerate(own):
        if _START in piece:
            if fold:
                take(_LONG_LINE_BYTES)
            since, fold, is_ending = [], len(piece), False
        elif not piece:
            since.append(place)
        is_ending |= any(end in piece for end in _ENDS)
        line = (piece or rest[place]).rstrip()
        is_last = line.endswith(b'"}}' if _OTHERS_LINE.match(rest[place]) and not piece else b"}")
        if is_last and (is_ending or _is_of_old_shape(piece)):
            take(min(fold or _LONG_LINE_BYTES, _LONG_LINE_BYTES), spared=_RECORD_LINE)
            found.extend([] if piece else [place])
            since, fold, is_ending = [], 0, False
    if fold or is_ending:
        take(_LONG_LINE_BYTES)
    return found


def _is_of_old_shape(piece: bytes) -> bool:
    """Whether it is a whole event from before `stageTimestamp`."""
    return b'"timestamp"' in piece and piece.count(b"{") == piece.count(b"}")
