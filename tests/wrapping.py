"""Wrap, pack and encode a log as other tools do. Written from their formats, not from bootlake."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from datetime import UTC, datetime, timedelta

import pyarrow as pa

from logs import HEADER


def timed(text, year=2026):
    """Each line with the time at which a collector would have seen it."""
    moment = None
    for line in text.removesuffix("\n").split("\n"):
        if HEADER.match(line):
            logged = datetime.strptime(f"{year}{line[1:21]}", "%Y%m%d %H:%M:%S.%f")
            moment = max(logged, moment or logged) + timedelta(microseconds=50)
        yield line, moment or datetime(year, 1, 1)


def iso(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%S.%f}000Z"


def chunks(line, size):
    return [line[at : at + size] for at in range(0, len(line), size)] or [line]


def cri(text, size=16384):
    out = b""
    for line, moment in timed(text):
        *parts, last = chunks(line.encode(), size)
        for tag, part in [*((b"P", part) for part in parts), (b"F", last)]:
            out += b"%b stderr %b %b\n" % (iso(moment).encode(), tag, part)
    return out


def docker(text, size=16384):
    return "".join(
        json.dumps({"log": part, "stream": "stderr", "time": iso(moment)}, separators=(",", ":"))
        + "\n"
        for line, moment in timed(text)
        for part in chunks(line + "\n", size)
    )


def each_line(form):
    return lambda text: "".join(form(line, moment) + "\n" for line, moment in timed(text))


def epoch(moment):
    return moment.replace(tzinfo=UTC).timestamp()


def journal_json(line, moment):
    message = line if line.isascii() else list(line.encode())
    stamp = str(round(epoch(moment) * 1e6))
    return json.dumps(
        {
            "__REALTIME_TIMESTAMP": stamp,
            "SYSLOG_IDENTIFIER": "kube-apiserver",
            "_PID": "812",
            "MESSAGE": message,
        }
    )


def dump(text):
    def section(name, body):
        where = f"logs for container {name} of pod kube-system/{name}-n1 ===="
        return f"==== START {where}\n{body}==== END {where}\n"

    other = "I0101 00:00:00.000000       1 server.go:154] Version: v1.28.13\n"
    nodes = '{\n    "kind": "NodeList",\n    "creationTimestamp": "2026-05-28T00:00:00Z"\n}\n'
    return nodes + section("kube-scheduler", other) + section("kube-apiserver", text)


def minikube(text):
    kubelet = (
        "May 28 00:35:50 n1 kubelet[9]: I0528 00:35:50.000000       9 a.go:1] Version: v1.2.3\n"
    )
    return f"* \n* ==> kube-apiserver [0a1b] <==\n* {text}\n* \n* ==> kubelet <==\n* {kubelet}"


timestamps = each_line(lambda line, moment: f"{iso(moment)} {line}")
loki = each_line(
    lambda line, t: json.dumps({"labels": {"pod": "a"}, "line": line, "timestamp": iso(t)})
)
WRAPPERS = {
    "none": lambda text: text,
    "cri": cri,
    "cri-split": lambda text: cri(text, 97),
    "docker": docker,
    "docker-split": lambda text: docker(text, 97),
    "timestamps": timestamps,
    "prefix": each_line(lambda line, _: f"[pod/kube-apiserver-n1/kube-apiserver] {line}"),
    "prefix-timestamps": each_line(lambda line, t: f"[pod/a/kube-apiserver] {iso(t)} {line}"),
    "journal": each_line(lambda line, t: f"{t:%b %d %H:%M:%S} n1 kube-apiserver[812]: {line}"),
    "journal-iso": each_line(lambda line, t: f"{t:%Y-%m-%dT%H:%M:%S}+0000 n1 k3s[812]: {line}"),
    "journal-json": each_line(journal_json),
    "fluent-bit": each_line(lambda line, t: json.dumps({"date": epoch(t), "_p": "F", "log": line})),
    "docker-keys": each_line(
        lambda line, t: json.dumps({"log": line, "stream": "stderr", "time": iso(t)})
    ),
    "cloudwatch": each_line(
        lambda line, t: json.dumps({"timestamp": int(epoch(t) * 1e3), "message": line})
    ),
    "azure": each_line(lambda line, t: json.dumps({"time": iso(t), "properties": {"log": line}})),
    "loki": loki,
    "loki-newest-first": lambda text: "".join(reversed(loki(text).splitlines(keepends=True))),
    "dump": dump,
    "dump-timestamps": lambda text: dump(timestamps(text)),
    "minikube": minikube,
}


def tar(members, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


PACKINGS = {
    "none": lambda data: data,
    "gzip": gzip.compress,
    "gzip-members": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "xz": lzma.compress,
    "bzip2": bz2.compress,
    "tar": lambda data: tar({"a/kube-apiserver.log": data, "a/notes": b"hello"}),
    "tgz": lambda data: tar({"x.log.gz": gzip.compress(data)}, "w:gz"),
    "zip": lambda data: zipped({"kube-apiserver.log": data}),
    "zip-in-tgz": lambda data: tar({"in.zip": zipped({"kube-apiserver.log": data})}, "w:gz"),
}
ENCODINGS = {
    "none": lambda data: data,
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "utf-16": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be-no-bom": lambda data: data.decode().encode("utf-16-be"),
    "utf-16-le-no-bom": lambda data: data.decode().encode("utf-16-le"),
    "utf-32": lambda data: data.decode().encode("utf-32"),
    "utf-32-be": lambda data: ("\ufeff" + data.decode()).encode("utf-32-be"),
    "utf-32-le-no-bom": lambda data: data.decode().encode("utf-32-le"),
    "utf-32-be-no-bom": lambda data: data.decode().encode("utf-32-be"),
    "colour": lambda data: b"\x1b[1;32m" + data.replace(b"\n", b"\x1b[0m\n\x1b[31m"),
    "nul": lambda data: b"\0" * 5000 + data + b"\0" * 700,
}


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data
