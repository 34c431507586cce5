"""What `kubectl logs` can put before a line."""

import re

from bootlake.read.wrappers.base import RECORD, RFC_3339, Origin, Peeled, Wrapper


class Prefix(Wrapper):
    """`--prefix`: `[pod/NAME/CONTAINER] text`. Pods can interleave."""

    name = "kubectl-prefix"
    signature = re.compile(rb"(?m)^\[pod/([^/\s]+/([^/\s\]]+))\](?: |$)")

    def peel(self, line: bytes) -> Peeled | None:
        found = self.signature.match(line)
        return found and Peeled(
            line[found.end() :], origin=Origin(found[1], found[2].decode(errors="replace"))
        )


class Timestamps(Wrapper):
    """`--timestamps`: `2026-05-28T00:35:50.047101234Z text`."""

    name = "timestamps"
    signature = re.compile(rb"(?m)^%b .*%b" % (RFC_3339, RECORD))
    _prefix = re.compile(rb"(%b)(?: |$)" % RFC_3339)

    def peel(self, line: bytes) -> Peeled | None:
        found = self._prefix.match(line)
        return found and Peeled(line[found.end() :], found[1])
