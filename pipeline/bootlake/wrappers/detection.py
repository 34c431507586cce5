"""Tell from the start of a file what it is wrapped in."""

import re

from bootlake.wrappers import known, margin
from bootlake.wrappers.bundle import Bundle
from bootlake.wrappers.logs import RECORD_START
from bootlake.wrappers.peeling import Line, Peeler
from bootlake.wrappers.wrapper import Wrapper

_RECORD = re.compile(RECORD_START)
_RECORD_LINE = re.compile(rb"\n(?:%b|Trace\[)" % RECORD_START)
_SAMPLE_LINES = 8


def is_plain(block: bytes) -> bool:
    """Whether it starts and ends with records that have nothing before them.

    Trying the wrappers on such files too costs 11% more CPU time.
    """
    if not _RECORD.match(block):
        return False
    tail = block[-2048:-1]
    return len(_RECORD_LINE.findall(tail)) == tail.count(b"\n")


def bundle_of(block: bytes) -> type[Bundle] | None:
    return next((kind for kind in known.bundles() if kind.signature.search(block)), None)


def wrappers_of(block: bytes) -> list[Wrapper]:
    """Outermost first. They can be stacked, so a sample is peeled until no signature is left."""
    sample, found = _sample(block), list[Wrapper]()
    while not all(map(_RECORD.match, sample)):
        joined = b"\n".join(sample)
        unused = (kind for kind in known.line_wrappers() if kind not in map(type, found))
        kind = next((kind for kind in unused if kind.signature.search(joined)), None)
        if kind is None:
            learnt = margin.learn(sample)
            return [*found, learnt] if learnt else found
        found.append(kind())
        trial = Peeler(kind())
        lines = trial.feed([Line(text, file=0, number=0) for text in sample])
        sample = [line.text for line in lines + trial.end_file() + trial.end_family()]
    return found


def _sample(text: bytes) -> list[bytes]:
    """Lines from the start, from the first record on, and from the end."""
    record = _RECORD.search(text)
    middle = text.rfind(b"\n", 0, record.start()) + 1 if record else 0
    lines = text.split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    if middle:
        lines += text[middle:].split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    lines += text.rsplit(b"\n", _SAMPLE_LINES)[-_SAMPLE_LINES:]
    return [line for line in dict.fromkeys(lines) if line.strip()]
