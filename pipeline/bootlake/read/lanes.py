"""Collect the lines of one log, and cut them into pieces at record boundaries."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TypeVar

from bootlake.errors import InputError
from bootlake.klog import HEADER, HEADER_BYTES, JSON_RECORD, Log, Mark, Piece, Stamp

MAX_RECORD_BYTES = 32 << 20
RECORD_TOO_LONG = "a record is over the limit of 32 MiB"
_JUDGED_BYTES = 16 << 10
_T = TypeVar("_T", Mark, Stamp)
_RECORD = f"(?={HEADER}|{JSON_RECORD})".encode()
_RECORD_ON_NEW_LINE = re.compile(rb"\n" + _RECORD)
_RECORD_ANYWHERE = re.compile(rb"[ \n]" + _RECORD)


def is_flattened(head: bytes) -> bool:
    """Whether most headers follow another one on their line."""
    if head.find(b"\n", 0, len(head) - 1) < 0:
        return True
    line_count = head.count(b"\n", 0, len(head) - 1) + 1
    if len(head) < 1000 * line_count and head.count(b".go:") <= line_count * 3 // 2:
        return False
    counts = [len(HEADER_BYTES.findall(line)) for line in head.split(b"\n")]
    return sum(counts) > 2 * sum(map(bool, counts))


class Lane:
    """The text of one log that has not been handed on yet."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.size = 0
        self.minute = b""  # of the last line that was stamped
        self._parts: list[bytes] = []
        self._marks: list[Mark] = []
        self._stamps: list[Stamp] = []
        self._lines = 0  # in the parts before the last
        self._judged = False

    def add(self, text: bytes, marks: list[Mark], stamps: list[Stamp]) -> None:
        """Append text; the marks and stamps count lines from its start."""
        if self._parts:
            self._lines += self._parts[-1].count(b"\n")
        self._marks += _shifted(marks, self._lines)
        self._stamps += _shifted(stamps, self._lines)
        self._parts.append(text)
        self.size += len(text)

    def end_line(self) -> None:
        if self._parts and not self._parts[-1].endswith(b"\n"):
            self.add(b"\n", [], [])

    def pieces(self, piece_bytes: int, *, final: bool) -> Iterator[Piece]:
        """Pieces of about `piece_bytes`. Unless `final`, the last record may grow, and stays."""
        if not self._judged and not final and self.size <= _JUDGED_BYTES:
            return
        text = b"".join(self._parts)
        if not self._judged:
            self.log.flattened, self._judged = is_flattened(text[:_JUDGED_BYTES]), True
        boundary = _RECORD_ANYWHERE if self.log.flattened else _RECORD_ON_NEW_LINE
        start = 0
        while found := boundary.search(text, start + piece_bytes):
            yield self._cut(_within_limit(text[start : found.end()], boundary))
            start = found.end()
        rest = _within_limit(text[start:], boundary)
        self._parts, self.size, self._lines = [rest] if rest else [], len(rest), 0
        if final and rest:
            yield Piece(self.log, rest, self._marks, self._stamps)

    def _cut(self, text: bytes) -> Piece:
        lines = text.count(b"\n")
        marks = [mark for mark in self._marks if mark.line <= lines]
        taken = lines + (not text.endswith(b"\n"))  # a line's stamp goes with its start
        stamps = [stamp for stamp in self._stamps if stamp.line < taken]
        last = marks[-1]
        self._marks = [
            Mark(0, last.member, last.line_number + lines - last.line),
            *_shifted(self._marks[len(marks) :], -lines),
        ]
        self._stamps = _shifted(self._stamps[len(stamps) :], -lines)
        return Piece(self.log, text, marks, stamps)


def _shifted(items: list[_T], lines: int) -> list[_T]:
    return [item._replace(line=item.line + lines) for item in items] if lines else items


def _within_limit(text: bytes, boundary: re.Pattern[bytes]) -> bytes:
    if len(text) > MAX_RECORD_BYTES:
        starts = [0, *(found.end() for found in boundary.finditer(text)), len(text)]
        if any(end - start > MAX_RECORD_BYTES for start, end in pairwise(starts)):
            raise InputError(RECORD_TOO_LONG)
    return text
