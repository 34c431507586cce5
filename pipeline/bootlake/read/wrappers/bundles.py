"""Files that hold many components' logs in sections, of which the API servers' are read."""

import re
from contextlib import suppress
from datetime import datetime

from bootlake.read import names
from bootlake.read.wrappers.base import Origin, Peeled, Wrapper

_DROP = Peeled(None)


class _Sections(Wrapper):
    _heading: re.Pattern[bytes]  # its group `program`, if it matches, opens a section
    _date: re.Pattern[bytes]
    _origin: Origin | None = None
    _count = 0

    def peel(self, line: bytes) -> Peeled | None:
        if heading := self._heading.search(line):
            last = Peeled(line[: heading.start()], origin=self._origin)  # it had no line end
            program = (heading["program"] or b"").decode(errors="replace")
            self._count += 1
            wanted = names.is_apiserver(program)
            self._origin = Origin(b"%d" % self._count, program) if wanted else None
            return last if last.text and last.origin else _DROP
        if self._origin:
            return Peeled(line, origin=self._origin)
        if found := self._date.search(line):
            with suppress(ValueError):
                date = datetime(int(found[1]), int(found[2]), int(found[3]))
                self.near = max(date, self.near or date)
        return _DROP


class ClusterInfoDump(_Sections):
    name = "cluster-info-dump"
    signature = re.compile(
        rb'(?s)\A(?:\s*\{\s*"kind": "NodeList"|apiVersion: v1\nitems:'
        rb"|.*==== START logs for container )"  # a tenth of the time of a search for any of three
    )
    _heading = re.compile(
        rb"==== (?:START logs for container (?P<program>\S+)|END logs for container \S+)"
        rb" of pod \S+ ====\s*$"
    )
    _date = re.compile(rb'creationTimestamp"?: "?(20\d\d)-(\d\d)-(\d\d)')


class MinikubeLogs(_Sections):
    name = "minikube-logs"
    signature = re.compile(
        rb"==> (?:kube-apiserver(?: \[.*\])?|Audit|Last Start|container status) <=="
    )
    _heading = re.compile(rb"^(?:\* )?==> (?P<program>\S+).* <==\s*$")
    _date = re.compile(rb"Log file created at: (20\d\d)/(\d\d)/(\d\d)")

    def peel(self, line: bytes) -> Peeled | None:
        # Before 1.33, minikube puts a bullet before headings and after them.
        return _DROP if line.rstrip() == b"*" else super().peel(line.removeprefix(b"* "))
