"""The log files of containerd and CRI-O."""

import re

from bootlake.wrappers.times import RFC_3339, Time
from bootlake.wrappers.wrapper import Peeled, Wrapper

_WHOLE_LINE = re.compile(rb"\n(2[-0-9T:.Z+]{19,34}) std(?:err|out) F ")


class Cri(Wrapper):
    name = "cri"
    signature = re.compile(rb"(?m)^(%b) (stdout|stderr) ([FP])(?::\S*)?(?: |$)" % RFC_3339)
    samples = {
        b"2026-05-28T00:35:50.0471Z stderr P I0528 00:35:50.047101 1 a.go:1] hel\n"
        b"2026-05-28T00:35:50.0471Z stderr F lo": b"I0528 00:35:50.047101 1 a.go:1] hello"
    }
    order = 10

    def peel(self, line: bytes) -> Peeled | None:
        found = self.signature.match(line)
        if not found:
            return None
        time, stream, tag = found.groups()
        return Peeled(line[found.end() :], time, stream=stream, partial=tag == b"P")

    def peel_all(self, block: bytes) -> tuple[bytes, list[Time]] | None:
        """Line by line, a fleet in this wrapper takes 21% more CPU time."""
        before, *parts = _WHOLE_LINE.split(b"\n" + block.removesuffix(b"\n"))
        times, texts = parts[0::2], parts[1::2]
        text = b"\n".join(texts) + b"\n"
        every_line_fits = not before and text.count(b"\n") == len(texts)
        return (text, times) if every_line_fits else None
