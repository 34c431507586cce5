"""The output of `journalctl`. Each pid is a log of its own."""

import re

from bootlake.wrappers.logs import RECORD_START
from bootlake.wrappers.wrapper import RFC_3339, Owner, Peeled, Wrapper, json_object, to_bytes

_SHORT_TIME = rb"[^\s\d]{2,12} +\d\d? \d\d:\d\d:\d\d(?:\.\d+)?"


class Journal(Wrapper):
    """The formats short and short-iso, precise or not."""

    name = "journald"
    _prefix = re.compile(
        rb"(?:(%b)|%b) ([\w.-]+) ([^\s\[:]+)(?:\[(\d+)\])?:(?: |$)" % (RFC_3339, _SHORT_TIME)
    )
    # `kubectl logs --timestamps` before any two words and a colon is no journal yet.
    signature = re.compile(
        rb"(?m)^(?=%b )%b|^%b(?:(?<=\]: )|%b)"
        % (_SHORT_TIME, _prefix.pattern, _prefix.pattern, RECORD_START)
    )
    samples = {
        b"May 28 00:35:50 n1 k3s[812]: I0528 00:35:50.047101 812 a.go:1] hello\n"
        b"-- Reboot --": b"I0528 00:35:50.047101 812 a.go:1] hello"
    }
    order = 60
    _notice = re.compile(rb"-- .* --\s*$")
    _indent = b"\n"  # journalctl lines up the further lines of a message under its first

    def peel(self, line: bytes) -> Peeled | None:
        if found := self._prefix.match(line):
            time, host, program, pid = found.groups(b"")
            self._indent = b" " * found.end()
            return Peeled(line[found.end() :], time, _owner(host, program, pid))
        if line.startswith(self._indent):
            return Peeled(line[len(self._indent) :])
        return Peeled(None) if self._notice.match(line) else None


class JournalJson(Wrapper):
    """`journalctl -o json`."""

    name = "journald-json"
    signature = re.compile(rb'(?m)^\{.*"(?:__REALTIME_TIMESTAMP|__CURSOR)" ?:')
    samples = {
        b'{"__REALTIME_TIMESTAMP":"1779928550047101","_PID":"812",'
        b'"MESSAGE":"I0528 00:35:50.047101 1 a.go:1] hi"}': b"I0528 00:35:50.047101 1 a.go:1] hi"
    }
    order = 30

    def peel(self, line: bytes) -> Peeled | None:
        fields = json_object(line)
        if not fields or "MESSAGE" not in fields:
            return None
        message = fields["MESSAGE"]
        if message is None:
            self.lose("messages over 4096 bytes are missing; export with `journalctl --all`")
            return Peeled(None)
        try:
            text = bytes(message) if isinstance(message, list) else to_bytes(message)
        except (TypeError, ValueError):
            return None
        program = fields.get("CONTAINER_NAME") or fields.get("SYSLOG_IDENTIFIER", "")
        owner = _owner(*map(to_bytes, (fields.get("_HOSTNAME"), program, fields.get("_PID", ""))))
        partial = fields.get("CONTAINER_PARTIAL_MESSAGE") == "true"
        time = fields.get("__REALTIME_TIMESTAMP")
        return Peeled(text.removesuffix(b"\n"), time, owner, partial=partial)


def _owner(host: bytes, program: bytes, pid: bytes) -> Owner:
    return Owner(b" ".join((host, program, pid)), program.decode(errors="replace"), pid)
