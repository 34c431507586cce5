"""Bytes as people save them, to UTF-8 with plain line ends."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from bootlake.klog import HEADER

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WIDE = re.compile(rb"(?:[\t-~]\0){8}|(\0[\t-~]){8}")
_COLOUR = re.compile(rb"\x1b\[[0-9;:]*[mK]")
_LINE_END = re.compile(rb"\r+\n|\r(?=%b|Trace\[|\Z)" % HEADER.encode())
_NO_BREAK_SPACE = "\u00a0".encode()
# No server prints one in a header or before a trace's item. In a message, it can be meant.
_FROM_A_WEB_PAGE = re.compile(rb"(?::\d\d\.\d{6}|Trace\[\d+\]:) *" + _NO_BREAK_SPACE)
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


class Decoder:
    """Decodes one file, and counts the bytes that it had to replace."""

    def __init__(self) -> None:
        self.bad_bytes = 0

    def blocks(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Blocks that end after a line or, in a very long line, after a word.

        They may hold invalid UTF-8 still, because a wrapper can split a character.
        """
        first = next(chunks, b"")
        chunks = chain([first], chunks)
        if encoding := _wide_encoding(first):
            chunks = self._transcoded(chunks, encoding)
        block, rest = next(chunks), b""
        for chunk in chunks:
            end = block.rfind(b"\n") + 1 or block.rfind(b" ") + 1 or len(block)
            if len(chunk) > 8:  # else the decoder's last few bytes: nothing follows
                block, rest = block[:end], block[end:]
                yield tidy(block)
                block = rest
            block += chunk
        yield tidy(block)

    def valid(self, text: bytes) -> bytes:
        if text.isascii():
            return text
        decoded, count = _ESCAPED_BYTE.subn("\ufffd", text.decode(errors="surrogateescape"))
        self.bad_bytes += count
        return decoded.encode()

    def _transcoded(self, chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        for chunk in chain(chunks, [None]):
            text = decoder.decode(chunk or b"", final=chunk is None)
            self.bad_bytes += text.count("\ufffd")
            yield text.encode()


def tidy(text: bytes) -> bytes:
    """Drop NUL padding, colour codes and byte-order marks, and make every line end `\\n`."""
    if b"\0" in text:
        text = text.replace(b"\0", b"")
    if b"\x1b" in text:
        text = _COLOUR.sub(b"", text)
    if b"\r" in text:
        only_cr = text.count(b"\r") > 4 * text.count(b"\n")
        text = _LINE_END.sub(b"\n", text)
        text = text.replace(b"\r", b"\n") if only_cr else text
    if text.isascii():
        return text
    if _NO_BREAK_SPACE in text and _FROM_A_WEB_PAGE.search(text):
        text = text.replace(_NO_BREAK_SPACE, b" ")
    return text.replace(codecs.BOM_UTF8, b"")


def _wide_encoding(head: bytes) -> str | None:
    for bom, encoding in _BOMS:
        if head.startswith(bom):
            return encoding
    if found := _WIDE.match(head):
        return "utf-16-be" if found[1] else "utf-16-le"
    return None
