"""The log files of container runtimes."""

import re

from bootlake.read.wrappers.base import RFC_3339, Peeled, Time, Wrapper, json_object, to_bytes


class Cri(Wrapper):
    """containerd and CRI-O: `2026-05-28T00:35:50.0471Z stderr F text`."""

    name = "cri"
    signature = re.compile(rb"(?m)^(%b) (stdout|stderr) ([FP])(?::\S*)?(?: |$)" % RFC_3339)
    _whole_line = re.compile(rb"\n(2[-0-9T:.Z+]{19,34}) std(?:err|out) F ")

    def peel(self, line: bytes) -> Peeled | None:
        found = self.signature.match(line)
        return found and Peeled(line[found.end() :], found[1], None, found[2], found[3] == b"P")

    def peel_all(self, block: bytes) -> tuple[bytes, list[Time]] | None:
        parts = self._whole_line.split(b"\n" + block.removesuffix(b"\n"))
        texts = parts[2::2]
        text = b"\n".join(texts) + b"\n"
        return (text, parts[1::2]) if not parts[0] and text.count(b"\n") == len(texts) else None


class Docker(Wrapper):
    """Docker's json-file driver. A line goes on until a `log` ends with a newline."""

    name = "docker"
    # Shippers use the same keys, but leave the newline off and do not cut lines at 16 KiB.
    signature = re.compile(
        rb'(?m)^\{"log": ?"(?:.*\\n|.{16000,})", ?"stream": ?"std\w+", ?'
        rb'(?:"attrs":.*)?"time": ?"[^"]*"(?:, ?"attrs":.*)?\}\s*$'
    )

    def peel(self, line: bytes) -> Peeled | None:
        fields = json_object(line)
        if not fields or not isinstance(text := fields.get("log"), str):
            return None
        data, stream = to_bytes(text), to_bytes(fields.get("stream"))
        partial = not data.endswith(b"\n")
        return Peeled(data if partial else data[:-1], fields.get("time"), None, stream, partial)
