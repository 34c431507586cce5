"""The log files of Docker's json-file driver. A line goes on until a `log` ends with a newline."""

import re

from bootlake.wrappers.wrapper import Peeled, Wrapper, json_object, to_bytes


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
