"""Take out of a log what terminals, editors, web pages and rotation have put into it."""

import codecs
import re
from collections.abc import Iterator

from bootlake.wrappers.logs import KLOG_HEADER

_COLOUR = re.compile(rb"\x1b\[[0-9;:]*[mK]")
_LINE_END = re.compile(rb"\r+\n|\r(?=%b|Trace\[|\Z)" % KLOG_HEADER.encode())
_NO_BREAK_SPACE = "\u00a0".encode()
# No server prints one in a header or before a trace's item. In a message, it can be meant.
_FROM_A_WEB_PAGE = re.compile(rb"(?::\d\d\.\d{6}|Trace\[\d+\]:) *" + _NO_BREAK_SPACE)
_SHORTEST_CHUNK = 8  # a shorter one is the last, and is not worth a cut


def tidy_blocks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """At least one block. Each ends after a line or, in a very long line, after a word."""
    block = next(chunks, b"")
    for chunk in chunks:
        if block and len(chunk) > _SHORTEST_CHUNK:
            end = block.rfind(b"\n") + 1 or block.rfind(b" ") + 1 or len(block)
            yield tidy(block[:end])
            block = block[end:]
        block += chunk
    yield tidy(block)


def tidy(text: bytes) -> bytes:
    """Drop NUL padding, colour codes and byte-order marks, and make every line end `\\n`."""
    text = text.replace(b"\0", b"")
    if b"\x1b" in text:
        text = _COLOUR.sub(b"", text)
    if b"\r" in text:
        only_cr = text.count(b"\r") > 4 * text.count(b"\n")
        text = _LINE_END.sub(b"\n", text)
        text = text.replace(b"\r", b"\n") if only_cr else text
    if text.isascii():
        return text
    # An audit log is full of `µs`. A search for a single byte spares it 0.8 s in 400 MB.
    if _NO_BREAK_SPACE[-1] in text and _FROM_A_WEB_PAGE.search(text):
        text = text.replace(_NO_BREAK_SPACE, b" ")
    return text.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[0] in text else text
