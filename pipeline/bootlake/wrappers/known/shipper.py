"""Log shippers' exports of one JSON object a line: Fluent Bit, Loki, CloudWatch, Azure."""

import re

from bootlake.wrappers import entries
from bootlake.wrappers.logs import CAPNSLOG_HEADER, KLOG_HEADER, REFUSED_FLAG
from bootlake.wrappers.wrapper import Peeled, Wrapper, json_object

_TEXT_KEY = "|".join(key for key in entries.TEXT_KEYS if key != "msg")
_LINE_IN_A_FIELD = (
    rf'(?!"ts":[0-9.e+]+,"(?:logger|caller|msg)").*"@?(?i:{_TEXT_KEY})" ?: ?"'
    rf'.*(?:{KLOG_HEADER}|{CAPNSLOG_HEADER}|{REFUSED_FLAG}|\\"(?:ts|auditID)\\":)'
)
_MERGED_RECORD = r'(?=.*"(?:kubernetes" ?: ?\{|stream" ?: ?"std))(?=.*"ts" ?:).*"msg" ?:'


class Shipper(Wrapper):
    name = "shipper"
    signature = re.compile(rf"(?m)^\{{(?:{_LINE_IN_A_FIELD}|{_MERGED_RECORD})".encode())
    samples = {
        b'{"date":1779928550.047,"kubernetes":{"container_name":"kube-apiserver"},'
        b'"log":"I0528 00:35:50.047101 1 a.go:1] hello"}': b"I0528 00:35:50.047101 1 a.go:1] hello",
        b'{"ts":1779928550047.1,"msg":"hello","v":0,"kubernetes":{"pod_name":"a"}}': (
            b'{"ts":1779928550047.1,"msg":"hello","v":0}'
        ),
    }
    order = 40
    unordered = True

    def peel(self, line: bytes) -> Peeled | None:
        fields = json_object(line)
        entry = fields and entries.unmerged(fields)
        return entries.peeled(entry) if entry else None
