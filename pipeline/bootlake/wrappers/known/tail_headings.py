"""Several files as `tail` and `head` print them, each below its name. With `-f` they take turns."""

import re

from bootlake.wrappers.wrapper import Owner, Peeled, Wrapper


class TailHeadings(Wrapper):
    name = "tail"
    signature = re.compile(rb"(?m)^==> (?P<path>.+?)(?:\.\d+)? <==$")  # less a rotation's number
    samples = {
        b"==> a/kube-apiserver.log <==\nI0528 00:35:50.047101 1 a.go:1] hello": (
            b"I0528 00:35:50.047101 1 a.go:1] hello"
        )
    }
    order = 5

    def peel(self, line: bytes) -> Peeled | None:
        found = self.signature.match(line)
        if not found:
            return None
        name = found["path"].rpartition(b"/")[2].decode(errors="replace")
        return Peeled(None, owner=Owner(found["path"], name))
