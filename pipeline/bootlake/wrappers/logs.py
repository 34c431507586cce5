"""A log, and the excerpts in which its text is handed to a component."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import pairwise
from typing import NamedTuple, TypeVar

from bootlake.errors import InputError

_DAY = r"(?:(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9])|(?:0[13-9]|1[0-2])30|(?:0[13578]|1[02])31)"
KLOG_HEADER = rf"[IWEF]{_DAY} (?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]\.[0-9]{{6}} "
KLOG_PID = rf"{KLOG_HEADER} *(\d+) "
CAPNSLOG_HEADER = r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8}\.[0-9]{6} [CEWNIDT] \| "
# How a record starts in a program's own log: klog, klog's JSON, and etcd's zap and capnslog.
PROGRAM_RECORD = rf'{KLOG_HEADER}|\{{"ts":[0-9]|\{{"level": ?"[a-z]+", ?"ts":|{CAPNSLOG_HEADER}'
AUDIT_RECORD = r'\{"kind": ?"Event", ?"apiVersion": ?"audit\.k8s\.io/'
# How a record starts in any log. Wrappers are found by what stands before this, and a long log
# is cut into excerpts at it.
RECORD_START = f"(?:{PROGRAM_RECORD}|{AUDIT_RECORD})".encode()
# How a line starts that can be the last of a process, or says why there was none.
LAST_WORDS = (
    r"panic: |fatal error: |SIG[A-Z]+: |[Ee]rror: |\S+\.service: |exec /|standard_init_linux\.go:"
    r"|\S+: error while loading shared|This program can only be run|Fatal glibc error: "
    r"|\S*sh: .{0,99}kube-apiserver: "
)
# A program that refuses its flags ends before its first record.
REFUSED_FLAG = (
    r"Error: (?:unknown (?:shorthand )?flag|flag needs an argument|bad flag syntax"
    r'|invalid argument \\?".*" for \\?"-)'
)


@dataclass(slots=True)
class Log:
    """The output of one container or process. A file can hold several, interleaved."""

    number: int
    program: str = ""  # the name of the container or program, if a wrapper gives it
    host: str = ""  # likewise
    in_journal: bool = False  # a journal names its pid
    one_process: bool = False  # its records have that pid too, so there is no restart in it
    flattened: bool = False  # its line ends have become spaces
    bundle_date: datetime | None = None  # a date that its bundle gives
    printed_dates: list[date] = field(default_factory=list)  # anywhere in its family


class Position(NamedTuple):
    """From this line of an excerpt on, lines count up from `line_number` in that file."""

    line: int
    file: int  # its place among the rotated files, oldest first
    line_number: int


class WrapperTime(NamedTuple):
    """When a wrapper collected this line of an excerpt. See `times.epoch_or_clock_us`."""

    line: int
    epoch_us: int


class Excerpt(NamedTuple):
    """Whole records of one log, as valid UTF-8 with `\\n` line ends."""

    log: Log
    text: bytes
    positions: list[Position]
    wrapper_times: list[WrapperTime]


# Collect the lines of one log, and cut them into excerpts where a record starts.

MAX_RECORD_BYTES = 32 << 20
RECORD_TOO_LONG = "a record is over the limit of 32 MiB"
_SAMPLE_BYTES = 16 << 10  # of a log's start, which show whether it is flattened
_AtLine = TypeVar("_AtLine", Position, WrapperTime)
_HEADER = re.compile(KLOG_HEADER.encode())
_AUDIT_LINE = re.compile(AUDIT_RECORD.encode())
# JSON keys can be sorted, and the lines of other components mostly start with a date.
_RECORD_ON_NEW_LINE = re.compile(rb'\n(?=\{"|%b|(?:time="|\[)?20\d\d[-/]\d\d[-/])' % RECORD_START)
_RECORD_ANYWHERE = re.compile(rb"[ \n](?=%b)" % RECORD_START)


def is_flattened(head: bytes) -> bool:
    """Whether most headers follow another one on their line."""
    if _AUDIT_LINE.match(head):  # it can be very long, and can quote any log
        return False
    if b"\n" not in head[:-1]:
        return True
    line_count = head.count(b"\n", 0, len(head) - 1) + 1
    # Short lines with about one caller each need no search for headers: 4% of ingest's CPU time.
    if len(head) < 1000 * line_count and head.count(b".go:") <= line_count * 3 // 2:
        return False
    counts = [len(_HEADER.findall(line)) for line in head.split(b"\n")]
    return sum(counts) > 2 * sum(map(bool, counts))


class LogBuffer:
    """The text of one log that has not been handed on yet."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.size = 0
        self.timed_minute = b""  # of the last record that was given a wrapper's time
        self._texts: list[bytes] = []
        self._positions: list[Position] = []
        self._times: list[WrapperTime] = []
        self._line_count = 0  # in the texts before the last
        self._sampled = False

    def add(self, text: bytes, positions: list[Position], times: list[WrapperTime]) -> None:
        """Append text; the positions and times count lines from its start."""
        if self._texts:
            self._line_count += self._texts[-1].count(b"\n")
        self._positions += _shifted(positions, self._line_count)
        self._times += _shifted(times, self._line_count)
        self._texts.append(text)
        self.size += len(text)

    def end_line(self) -> None:
        if self._texts and not self._texts[-1].endswith(b"\n"):
            self.add(b"\n", [], [])

    def excerpts(self, size: int, *, final: bool) -> Iterator[Excerpt]:
        """Excerpts of about `size` bytes. Unless `final`, the last record may grow, and stays."""
        if not self._sampled and not final and self.size <= _SAMPLE_BYTES:
            return
        text = b"".join(self._texts)
        if not self._sampled:
            self.log.flattened, self._sampled = is_flattened(text[:_SAMPLE_BYTES]), True
        boundary = _RECORD_ANYWHERE if self.log.flattened else _RECORD_ON_NEW_LINE
        start = 0
        while found := boundary.search(text, start + size):
            yield self._cut(_within_limit(text[start : found.end()], boundary))
            start = found.end()
        rest = _within_limit(text[start:], boundary)
        self._texts, self.size, self._line_count = [rest] if rest else [], len(rest), 0
        if final and rest:
            yield Excerpt(self.log, rest, self._positions, self._times)

    def _cut(self, text: bytes) -> Excerpt:
        lines = text.count(b"\n")
        positions = [position for position in self._positions if position.line <= lines]
        begun = lines if text.endswith(b"\n") else lines + 1  # a time goes with its line's start
        times = [time for time in self._times if time.line < begun]
        last = positions[-1]
        self._positions = [
            Position(0, last.file, last.line_number + lines - last.line),
            *_shifted(self._positions[len(positions) :], -lines),
        ]
        self._times = _shifted(self._times[len(times) :], -lines)
        return Excerpt(self.log, text, positions, times)


def _shifted(items: list[_AtLine], lines: int) -> list[_AtLine]:
    return [item._replace(line=item.line + lines) for item in items] if lines else items


def _within_limit(text: bytes, boundary: re.Pattern[bytes]) -> bytes:
    if len(text) > MAX_RECORD_BYTES:
        starts = [0, *(found.end() for found in boundary.finditer(text)), len(text)]
        if any(end - start > MAX_RECORD_BYTES for start, end in pairwise(starts)):
            raise InputError(RECORD_TOO_LONG)
    return text
