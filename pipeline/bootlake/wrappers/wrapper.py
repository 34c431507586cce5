"""What a wrapper is: text that a runtime or a collector puts around each line of a log."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

JSON = json.JSONDecoder(strict=False)
Time = bytes | str | float | None  # ISO 8601, syslog's, or a Unix time in any unit


class Owner(NamedTuple):
    """Who wrote a line. Lines of different owners are different logs.

    Components go by `program` to know their logs: sshd's, for one, is left out.
    """

    key: bytes = b""  # whatever tells owners apart, such as the pod's name
    program: str = ""  # the name of the container or program, if the wrapper gives it
    pid: bytes = b""  # in a journal
    host: str = ""  # likewise


NOBODY = Owner()


class Peeled(NamedTuple):
    """A line with one wrapper taken off."""

    text: bytes | None  # None drops the line
    time: Time = None  # when the line was collected, which can show the log's year and zone
    owner: Owner | None = None  # None keeps the owner of the line before
    stream: bytes = b""  # `stdout` or `stderr`
    partial: bool = False  # the next line of this owner and stream continues it


class Wrapper:
    """Takes one kind of wrapping off the lines of one family of files."""

    name: str  # as `sources.wrapper` gives it
    signature: re.Pattern[bytes]  # is searched for in some lines of a file, joined by `\n`
    # Wrapped text, and the text that is left of it. The tests detect and peel each of these.
    samples: ClassVar[dict[bytes, bytes]] = {}
    order = 0  # of two wrappers whose signatures fit, the one with the lower number is taken
    unordered = False  # whether lines can come in any order of time

    def __init__(self) -> None:
        self.losses = Counter[str]()  # each key is a note for the user, less its leading count
        self.date: datetime | None = None  # one that the wrapper has met outside the logs

    def peel(self, line: bytes) -> Peeled | None:
        """`line` has no line end. None leaves it as it is, in the log of the line before."""
        raise NotImplementedError

    def peel_all(self, block: bytes) -> tuple[bytes, list[Time]] | None:
        """An optional short cut for a block of whole lines of one log: its text and times."""
        return None

    def lose(self, what: str) -> None:
        self.losses[what] += 1


class Entry(NamedTuple):
    """What a document has of one line of a log."""

    line_number: int
    peeled: Peeled | None


class Document(Wrapper):
    """A wrapper that is read whole, not line by line. Its signature fits the file's start."""

    def entries(self, text: bytes) -> Iterator[Entry]:
        raise NotImplementedError


def without_prefixes(block: bytes, prefix: re.Pattern[bytes]) -> tuple[bytes, list[Time]] | None:
    """For `peel_all`. `prefix` starts at the line end before it, and its one group is the time."""
    before, *parts = prefix.split(b"\n" + block.removesuffix(b"\n"))
    times, texts = parts[0::2], parts[1::2]
    text = b"\n".join(texts) + b"\n"
    every_line_fits = not before and text.count(b"\n") == len(texts)
    return (text, times) if every_line_fits else None


def json_object(line: bytes) -> dict[str, Any] | None:
    """Invalid bytes survive as surrogates, for `to_bytes` to restore and the decoder to count."""
    if not line.startswith(b"{"):
        return None
    try:
        found: dict[str, Any] = JSON.raw_decode(line.decode(errors="surrogateescape"))[0]
    except (ValueError, RecursionError):
        return None
    return found


def to_bytes(text: object) -> bytes:
    try:
        return str(text).encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return str(text).encode(errors="surrogatepass")


# A bundle is a file that holds many programs' logs, in sections.

DROPPED = Peeled(None)


class Bundle(Wrapper):
    """Keeps the sections of the wanted programs. Its signature is sought in the file's start."""

    heading: re.Pattern[bytes]  # ends a section; its group `program`, if it matches, opens one
    date_pattern: re.Pattern[bytes]  # year, month and day, in the lines that are not kept

    def __init__(self, wants_program: Callable[[str], bool | None]) -> None:
        super().__init__()
        self._wants_program = wants_program
        self._owner: Owner | None = None
        self._section_count = 0

    def peel(self, line: bytes) -> Peeled | None:
        if heading := self.heading.search(line):
            last = Peeled(line[: heading.start()], owner=self._owner)  # it had no line end
            program = (heading["program"] or b"").decode(errors="replace")
            self._section_count += 1
            owner = Owner(b"%d" % self._section_count, program)
            self._owner = owner if self._wants_program(program) else None
            return last if last.text and last.owner else DROPPED
        if self._owner:
            return Peeled(line, owner=self._owner)
        if found := self.date_pattern.search(line):
            with suppress(ValueError):
                date = datetime(int(found[1]), int(found[2]), int(found[3]))
                self.date = max(date, self.date or date)
        return DROPPED


# The times that wrappers put beside a line.

RFC_3339 = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)"
NO_YEAR = 2000  # a leap year, and earlier than any log
_SYSLOG_TIME = re.compile(r"[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d")
_WORDS = re.compile(r"^[A-Z][a-z]{2} | [A-Z]{2,5}$")  # a weekday, and a zone's ambiguous name


def epoch_us(time: Time) -> int | None:
    """In microseconds. None without a zone."""
    moment = _parsed(time)
    return _microseconds(moment) if moment and moment.tzinfo else None


def sort_key(time: Time) -> int | None:
    """As `epoch_us`, with UTC for a zone that is not given."""
    moment = _parsed(time)
    return _microseconds(moment) if moment else None


def epoch_or_clock_us(time: Time) -> int | None:
    """As `epoch_us`. A time with no zone is put into `NO_YEAR`, and is a mere clock."""
    moment = _parsed(time)
    if not moment:
        return None
    return _microseconds(moment if moment.tzinfo else moment.replace(year=NO_YEAR))


def _microseconds(moment: datetime) -> int:
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6)


@lru_cache(maxsize=64)  # a journal's lines share their seconds, and `strptime` is slow
def _parsed(time: Time) -> datetime | None:
    if not time:
        return None
    try:
        text = time.decode() if isinstance(time, bytes) else str(time)
        if syslog := _SYSLOG_TIME.match(text):
            return datetime.strptime(f"{NO_YEAR} {syslog[0]}", "%Y %b %d %H:%M:%S")
        if ":" in text:
            iso = _WORDS.sub("", text.replace("/", "-").replace(" UTC", "Z"))
            moment = datetime.fromisoformat(iso)
        else:
            seconds = float(text)
            while 1e11 < seconds < 1e20:
                seconds /= 1000
            moment = datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return moment if NO_YEAR + 1 < moment.year < 2096 else None
