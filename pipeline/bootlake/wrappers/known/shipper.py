"""Log shippers' exports of one JSON object a line: Fluent Bit, Loki, CloudWatch, Azure."""

import re
from typing import Any

from bootlake.wrappers.logs import CAPNSLOG_HEADER, KLOG_HEADER
from bootlake.wrappers.wrapper import Owner, Peeled, Wrapper, json_object, to_bytes

_TEXT = ("log", "message", "line")
_TIME = ("time", "timestamp", "@timestamp", "date", "ts")
_NESTS = ("kubernetes", "labels", "properties")
_PROGRAM = ("container_name", "container", "category", "logStreamName")
_PLACE = (
    *("pod_name", "pod", "pod_id", "docker_id", "container_id", "containerID"),
    *("host", "hostname", "node", "node_name", "instance", "cluster", "resourceId", "logGroupName"),
)


class Shipper(Wrapper):
    name = "shipper"
    signature = re.compile(
        rb'(?m)^\{(?!"ts":[0-9.e+]+,"(?:logger|caller|msg)")'
        rb'.*"(?:log|message|line)" ?: ?".*(?:%b|%b|\\"(?:ts|auditID)\\":)'
        % (KLOG_HEADER.encode(), CAPNSLOG_HEADER.encode())
    )
    samples = {
        b'{"date":1779928550.047,"kubernetes":{"container_name":"kube-apiserver"},'
        b'"log":"I0528 00:35:50.047101 1 a.go:1] hello"}': b"I0528 00:35:50.047101 1 a.go:1] hello"
    }
    order = 40
    unordered = True

    def peel(self, line: bytes) -> Peeled | None:
        fields = json_object(line)
        if not fields or {"ts", "msg"} <= fields.keys():
            return None
        for nest in _NESTS:
            if isinstance(fields.get(nest), dict):
                fields = fields[nest] | fields
        text = next((fields[key] for key in _TEXT if isinstance(fields.get(key), str)), None)
        if text is None:
            return None
        program = _first(fields, _PROGRAM)
        key = to_bytes([program, *(fields.get(name) for name in _PLACE)])
        return Peeled(
            to_bytes(text).removesuffix(b"\n"),
            _first(fields, _TIME),
            Owner(key, str(program or "")),
            to_bytes(fields.get("stream")),
            _first(fields, ("_p", "logtag")) == "P",
        )


def _first(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)
