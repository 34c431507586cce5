"""What container runtimes, kubectl and consoles put around each line."""

import re
from collections.abc import Iterator

from bootlake.wrappers.logs import RECORD_START
from bootlake.wrappers.wrapper import (
    RFC_3339,
    Document,
    Entry,
    Owner,
    Peeled,
    Time,
    Wrapper,
    json_object,
    to_bytes,
    without_prefixes,
)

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
        return without_prefixes(block, _WHOLE_LINE)


# The log files of Docker's json-file driver. A line goes on until a `log` ends with a newline.


class Docker(Wrapper):
    name = "docker"
    # Shippers use the same keys, but leave the newline off and do not cut lines at 16 KiB.
    signature = re.compile(
        rb'(?m)^\{"log": ?"(?:.*\\n|.{16000,})", ?"stream": ?"std\w+", ?'
        rb'(?:"attrs":.*)?"time": ?"[^"]*"(?:, ?"attrs":.*)?\}\s*$'
    )
    samples = {
        rb'{"log":"I0528 00:35:50.047101 1 a.go:1] hello\n","stream":"stderr",'
        rb'"time":"2026-05-28T00:35:50.0471Z"}': b"I0528 00:35:50.047101 1 a.go:1] hello"
    }
    order = 20

    def peel(self, line: bytes) -> Peeled | None:
        fields = json_object(line)
        if not fields or not isinstance(fields.get("log"), str):
            return None
        text = to_bytes(fields["log"])
        return Peeled(
            text.removesuffix(b"\n"),
            fields.get("time"),
            stream=to_bytes(fields.get("stream")),
            partial=not text.endswith(b"\n"),
        )


# What `kubectl logs --prefix` puts before a line. Pods can interleave.


class KubectlPrefix(Wrapper):
    name = "kubectl-prefix"
    signature = re.compile(rb"(?m)^\[pod/(?P<path>[^/\s]+/(?P<container>[^/\s\]]+))\](?: |$)")
    samples = {
        b"[pod/a/kube-apiserver] I0528 00:35:50.047101 1 a.go:1] hello": (
            b"I0528 00:35:50.047101 1 a.go:1] hello"
        )
    }
    order = 50

    def peel(self, line: bytes) -> Peeled | None:
        found = self.signature.match(line)
        if not found:
            return None
        owner = Owner(found["path"], program=found["container"].decode(errors="replace"))
        return Peeled(line[found.end() :], owner=owner)


# A time before each line, as `kubectl logs --timestamps` and CI consoles print it.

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


# Several files as `tail` and `head` print them, each below its name. With `-f` they take turns.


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


class GitLab(Document):
    """A job's log with `FF_TIMESTAMPS`. A `+` marks each further piece of a long line."""

    name = "gitlab"
    _prefix = re.compile(rb"(%b) ([0-9a-f]{2}[OE])([ +]|$)" % RFC_3339)
    signature = re.compile(rb"(?:.*\n)?" + _prefix.pattern)
    samples = {
        b"2026-05-28T00:35:51.000000Z 01O I0528 00:35:50.047101 1 a.go:1] hel\n"
        b"2026-05-28T00:35:51.000000Z 01O+lo": b"I0528 00:35:50.047101 1 a.go:1] hello"
    }

    def entries(self, text: bytes) -> Iterator[Entry]:
        lines: list[tuple[int, Time, list[bytes]]] = []
        last_of: dict[bytes, list[bytes]] = {}  # by stream
        for number, line in enumerate(text.split(b"\n"), 1):
            found = self._prefix.match(line)
            time, stream, mark = found.groups() if found else (None, b"", b"")
            if mark != b"+" or stream not in last_of:
                last_of[stream] = []
                lines.append((number, time, last_of[stream]))
            last_of[stream].append(line[found.end() if found else 0 :])
        return (Entry(number, Peeled(b"".join(pieces), time)) for number, time, pieces in lines)
