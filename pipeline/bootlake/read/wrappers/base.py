"""What a wrapper is."""

import json
import re
from datetime import datetime
from typing import Any, NamedTuple

from bootlake.klog import HEADER, JSON_RECORD

RFC_3339 = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)"
RECORD = f"(?:{HEADER}|{JSON_RECORD})".encode()

Time = bytes | str | float | None


class Origin(NamedTuple):
    """Who wrote a line. Lines of different origins are different logs."""

    key: bytes = b""
    program: str = ""  # the name of the container or program, if the wrapper gives it
    pid: bytes = b""  # in a journal


class Peeled(NamedTuple):
    """A line with one wrapper taken off."""

    text: bytes | None  # None drops the line
    time: Time = None
    origin: Origin | None = None
    stream: bytes = b""
    partial: bool = False  # the next line of this origin and stream continues it


class Wrapper:
    """Takes one kind of wrapping off the lines of one stream of files."""

    name: str
    signature: re.Pattern[bytes]  # found in a sample of the lines of such a file
    near: datetime | None = None  # a date that the wrapper has met outside the logs
    unordered = False  # whether lines can come in any order of time

    def __init__(self) -> None:
        self.losses: dict[str, int] = {}

    def peel(self, line: bytes) -> Peeled | None:
        """None leaves the line as it is, in the log of the line before."""
        raise NotImplementedError

    def peel_all(self, block: bytes) -> tuple[bytes, list[Time]] | None:
        """A short cut for a block whose lines are all whole and of one log: text and times."""
        return None

    def lose(self, what: str) -> None:
        self.losses[what] = self.losses.get(what, 0) + 1


def json_object(line: bytes) -> dict[str, Any] | None:
    """Invalid bytes survive as surrogates, for `to_bytes` to restore and the decoder to count."""
    if not line.startswith(b"{"):
        return None
    try:
        found: dict[str, Any] = json.loads(line.decode(errors="surrogateescape"), strict=False)
    except (ValueError, RecursionError):
        return None
    return found


def to_bytes(text: object) -> bytes:
    try:
        return str(text).encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return str(text).encode(errors="surrogatepass")


def epoch_us(time: Time) -> int | None:
    """An RFC 3339 time, or a Unix time in any unit, as microseconds. None without a zone."""
    if time is None:
        return None
    try:
        text = time.decode() if isinstance(time, bytes) else str(time)
        if ":" in text:
            moment = datetime.fromisoformat(text)
            seconds = moment.timestamp() if moment.tzinfo else 0.0
        else:
            seconds = float(text)
            while 1e11 < seconds < 1e20:
                seconds /= 1000
    except (ValueError, OverflowError):
        return None
    return round(seconds * 1e6) if 1e9 < seconds < 4e9 else None
