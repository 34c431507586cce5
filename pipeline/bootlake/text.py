"""The one place where bytes become text, in whichever encoding they were saved."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import stringzilla

# A log that is rotated by truncation starts with NULs. UTF-32 has at most three in a row.
_PADDING = re.compile(rb"\0{4}|^\0+[^\0]{3}")
_INVALID_BYTE = re.compile("[\udc80-\udcff]")


def decoded(data: bytes, errors: str = "strict") -> str:
    """A small file's text."""
    return b"".join(Decoder().utf_8(iter([data]))).decode("utf-8-sig", errors)


def has_invalid_byte(text: str) -> bool:
    """Of an argument or a path, in which Python keeps such bytes."""
    return bool(_INVALID_BYTE.search(text))


def has_any(data: bytes, phrases: Iterable[bytes]) -> bool:
    """With `in`, an ingest takes 5% more CPU time."""
    return any(stringzilla.contains(data, phrase) for phrase in phrases)


class Decoder:
    """Decodes one file, and counts what it had to replace."""

    def __init__(self) -> None:
        self.bad_bytes = 0

    def utf_8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """The file in UTF-8. It is not yet `valid`, because a wrapper can split a character."""
        first = next(chunks, b"")
        if _PADDING.search(first[:8]):
            first = first.replace(b"\0", b"")
        encoding, chunks = json.detect_encoding(first), chain([first], chunks)
        if encoding.startswith("utf-8"):
            yield from chunks
            return
        for text in codecs.iterdecode(chunks, encoding, errors="replace"):
            self.bad_bytes += text.count("\ufffd")
            yield text.encode()

    def valid(self, utf_8: bytes) -> bytes:
        """The same, with U+FFFD for each invalid byte."""
        if utf_8.isascii():
            return utf_8
        try:
            utf_8.decode()
        except UnicodeDecodeError:
            text, count = _INVALID_BYTE.subn("\ufffd", utf_8.decode(errors="surrogateescape"))
            self.bad_bytes += count
            return text.encode()
        return utf_8
