"""A log, and the excerpts in which its text is handed to a component."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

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
