"""The output of `journalctl`. Each pid of each boot is a log of its own."""

import re
from functools import lru_cache

from bootlake.wrappers.logs import RECORD_START
from bootlake.wrappers.wrapper import (
    RFC_3339,
    Owner,
    Peeled,
    Time,
    Wrapper,
    json_object,
    to_bytes,
    without_prefixes,
)

_SHORT_TIME = (
    rb"(?:[^\s\d]{2,12} +\d\d? \d\d:\d\d:\d\d(?:\.\d+)?"
    rb"|\w{3} \d{4}-\d\d-\d\d \d\d:\d\d:\d\d [-+\w]+|\d{10}\.\d{6})"  # short-full, short-unix
)
_ESCAPED_BY_SYSLOG = re.compile(rb"#(011|012|015|033)")  # a tab, a line end or a colour
_ABOUT_UNIT = re.compile(rb"([\w.@-]+)\.service: (.*)")
_EXIT = re.compile(rb"[Mm]ain process exited|Failed with result 'oom-kill'")
_STOPPED = re.compile(rb"Failed with result|Deactivated|Succeeded|Scheduled restart")


class _Processes:
    """Gives each line to its process. What systemd says of a process's end goes to that one."""

    def __init__(self) -> None:
        self._latest: dict[object, dict[bytes, Owner]] = {}  # by host and boot, and by program
        self._exited: set[Owner] = set()

    def owner(self, host: bytes, boot: object, program: bytes, pid: bytes, text: bytes) -> Owner:
        own = _owner(host, boot, program, pid)
        latest = self._latest.setdefault((host, boot), {})
        if program != b"systemd":
            latest[program] = own
        elif (about := _ABOUT_UNIT.match(text)) and (name := _program_of(about[1], list(latest))):
            process = latest.pop(name) if _STOPPED.match(about[2]) else latest[name]
            # A second exit is that of a later process, which has logged nothing.
            if _EXIT.match(about[2]) and (name not in latest or process not in self._exited):
                self._exited.add(process)
                return process
        return own


@lru_cache(maxsize=256)
def _owner(host: bytes, boot: object, program: bytes, pid: bytes) -> Owner:
    name, node = (each.decode(errors="replace") for each in (program, host))
    return Owner(b" ".join((host, to_bytes(boot), program, pid)), name, pid, node)


def _program_of(unit: bytes, programs: list[bytes]) -> bytes | None:
    """snap puts `snap.` before a name. In the journal of one unit, the program can have any."""
    unit = unit.removeprefix(b"snap.")
    if unit in programs:
        return unit
    servers = [each for each in programs if each.endswith((b"apiserver", b"hyperkube"))]
    candidates = servers or programs
    is_servers = unit.partition(b"@")[0].endswith(b"apiserver")
    return candidates[0] if is_servers and len(candidates) == 1 else None


class Journal(Wrapper):
    """The formats whose names start with `short`, with the host or without."""

    name = "journald"
    _prefix = re.compile(
        rb"(%b|%b) (?:([\w.-]+) |(?=\S+\]:))(?!Trace\[)([^\s\[:]+)(?:\[(\d+)\])?:(?: |$)"
        % (RFC_3339, _SHORT_TIME)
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

    def __init__(self) -> None:
        super().__init__()
        self._processes, self._boot_count = _Processes(), 0
        self._indent = b"\n"  # journalctl lines up the further lines of a message under its first

    def peel(self, line: bytes) -> Peeled | None:
        if found := self._prefix.match(line):
            time, host, program, pid = found.groups(b"")
            self._indent, text = b" " * found.end(), line[found.end() :]
            text = _ESCAPED_BY_SYSLOG.sub(lambda code: bytes([int(code[1], 8)]), text)
            owner = self._processes.owner(host, self._boot_count, program, pid, text)
            return Peeled(text, time, owner)
        if line.startswith(self._indent):
            return Peeled(line[len(self._indent) :])
        self._boot_count += line.startswith((b"-- Boot ", b"-- Reboot "))
        return Peeled(None) if self._notice.match(line) else None

    def peel_all(self, block: bytes) -> tuple[bytes, list[Time]] | None:
        """Of the journal of one unit. Line by line, that takes 30% more CPU time."""
        first = self._prefix.match(block)
        if not first or first[3] == b"systemd" or _ESCAPED_BY_SYSLOG.search(block):
            return None
        process = re.escape(block[first.end(1) : first.end()])
        prefix = re.compile(rb"\n([^\n]{%d})%b" % (len(first[1]), process))
        return without_prefixes(block, prefix)


class JournalJson(Wrapper):
    """`journalctl -o json`."""

    name = "journald-json"
    signature = re.compile(rb'(?m)^\{.*"(?:__REALTIME_TIMESTAMP|__CURSOR)" ?:')
    samples = {
        b'{"__REALTIME_TIMESTAMP":"1779928550047101","_PID":"812",'
        b'"MESSAGE":"I0528 00:35:50.047101 1 a.go:1] hi"}': b"I0528 00:35:50.047101 1 a.go:1] hi"
    }
    order = 30

    def __init__(self) -> None:
        super().__init__()
        self._processes = _Processes()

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
        host, boot, pid = (
            to_bytes(fields.get(key, "")) for key in ("_HOSTNAME", "_BOOT_ID", "_PID")
        )
        owner = self._processes.owner(host, boot, to_bytes(program), pid, text)
        partial = fields.get("CONTAINER_PARTIAL_MESSAGE") == "true"
        time = fields.get("__REALTIME_TIMESTAMP")
        return Peeled(text.removesuffix(b"\n"), time, owner, partial=partial)
