"""What readers and parsers agree on: how a record starts, and the text that passes between them."""

import re
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import NamedTuple

_DAY = r"(?:(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9])|(?:0[13-9]|1[0-2])30|(?:0[13578]|1[02])31)"
HEADER = rf"[IWEF]{_DAY} (?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]\.[0-9]{{6}} "
JSON_RECORD = r'\{"ts":[0-9]'
HEADER_BYTES = re.compile(HEADER.encode())
SEVERITIES = {"I": "info", "W": "warning", "E": "error", "F": "fatal"}


class Mark(NamedTuple):
    """From this line of a piece on, lines count up from `line_number` in file `member`."""

    line: int
    member: int
    line_number: int


class Stamp(NamedTuple):
    """The time, in UTC epoch microseconds, at which a wrapper collected a line of a piece."""

    line: int
    time: int


@dataclass(slots=True, eq=False)
class Log:
    """The output of one container or process. A file can hold several, interleaved."""

    is_apiserver: bool | None = None  # what its name says; None if it says nothing
    one_process: bool = False  # a journal vouches that there is no restart in it
    flattened: bool = False
    near: datetime | None = None  # a date that its bundle gives


class Piece(NamedTuple):
    """Whole records of one log, as valid UTF-8 with `\\n` line ends."""

    log: Log
    text: bytes
    marks: list[Mark]
    stamps: list[Stamp]


@dataclass(slots=True)
class Hints:
    """What is known of a log's year and zone from outside its text."""

    modified_at: datetime
    year: int | None = None
    zone: tzinfo | None = None
    dates: dict[str, datetime] = field(default_factory=dict)  # under "path" and "sidecar"
