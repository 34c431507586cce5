"""A time before each line, as `kubectl logs --timestamps` and CI consoles print it."""

import re

from bootlake.wrappers.logs import RECORD_START
from bootlake.wrappers.times import RFC_3339
from bootlake.wrappers.wrapper import Peeled, Wrapper

_PREFIX = re.compile(rb"(%b)(?: |$)" % RFC_3339)


class Timestamps(Wrapper):
    name = "timestamps"
    signature = re.compile(rb"(?m)^%b (?:.*%b|[Ee]rror: |panic: )" % (RFC_3339, RECORD_START))
    samples = {
        b"2026-05-28T00:35:50.047101234Z I0528 00:35:50.047101 1 a.go:1] hello": (
            b"I0528 00:35:50.047101 1 a.go:1] hello"
        )
    }
    order = 70  # several others start with a time too

    def peel(self, line: bytes) -> Peeled | None:
        found = _PREFIX.match(line)
        return found and Peeled(line[found.end() :], found[1])
