"""A supervisor that quotes each line of its children in `msg="..."`, as k0s does."""

import re

from bootlake.wrappers import entries
from bootlake.wrappers.logs import RECORD_START, REFUSED_FLAG
from bootlake.wrappers.wrapper import Peeled, Wrapper

_PAIR = re.compile(r'([\w.-]+)=(?:"((?:[^"\\]|\\.)*)"?|(\S*)) *')
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|.)")
_CHARACTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


class Logfmt(Wrapper):
    name = "logfmt"
    signature = re.compile(
        rb'(?m)^(?:[\w.-]+=(?:"[^"\n]*"|[^\s"]+) )+(?:msg|message|log)='
        rb'"(?:%b|%b|\{\\"(?:ts|level|kind)\\":)' % (RECORD_START, REFUSED_FLAG.encode())
    )
    samples = {
        rb'level=info msg="I0528 00:35:50.047101 1 a.go:1] \"hi\"" component=kube-apiserver': (
            b'I0528 00:35:50.047101 1 a.go:1] "hi"'
        )
    }
    order = 65

    def peel(self, line: bytes) -> Peeled | None:
        text = line.decode(errors="surrogateescape")
        if not _PAIR.match(text):
            return None
        pairs = _PAIR.findall(text)
        return entries.peeled(
            {key: bare or _ESCAPE.sub(_unescaped, quoted) for key, quoted, bare in pairs}
        )


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) == 1:
        return _CHARACTERS.get(code, code)
    if code[0] == "x":
        return bytes.fromhex(code[1:]).decode(errors="surrogateescape")
    return chr(min(int(code[1:], 16), 0x10FFFF))
