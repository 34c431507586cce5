"""What a wrapper is: text that a runtime or a collector puts around each line of a log."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any, ClassVar, NamedTuple

from bootlake.wrappers.times import Time

JSON = json.JSONDecoder(strict=False)


class Owner(NamedTuple):
    """Who wrote a line. Lines of different owners are different logs.

    Components go by `program` to know their logs: the kubelet's, for one, is left out.
    """

    key: bytes = b""  # whatever tells owners apart, such as the pod's name
    program: str = ""  # the name of the container or program, if the wrapper gives it
    pid: bytes = b""  # in a journal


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
