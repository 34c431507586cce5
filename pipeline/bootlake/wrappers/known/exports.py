"""Exports and shippers' files, in which a line is one field among others."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from bootlake.wrappers import entries
from bootlake.wrappers.logs import (
    CAPNSLOG_HEADER,
    KLOG_HEADER,
    RECORD_START,
    REFUSED_FLAG,
)
from bootlake.wrappers.wrapper import JSON, Document, Entry, Peeled, Wrapper, json_object, to_bytes

_TEXT_KEY = "|".join(key for key in entries.TEXT_KEYS if key != "msg")
_LINE_IN_A_FIELD = (
    rf'(?!"ts":[0-9.e+]+,"(?:logger|caller|msg)").*"@?(?i:{_TEXT_KEY})" ?: ?"'
    rf'.*(?:{KLOG_HEADER}|{CAPNSLOG_HEADER}|{REFUSED_FLAG}|\\"(?:ts|auditID)\\":)'
)
_MERGED_RECORD = r'(?=.*"(?:kubernetes" ?: ?\{|stream" ?: ?"std))(?=.*"ts" ?:).*"msg" ?:'
_OF_GKE = r'.*"sourceLocation" ?: ?\{'


class EventLists(Wrapper):
    """What the audit webhook posts, with one batch on each line."""

    name = "event-lists"
    signature = re.compile(rb'(?m)^\{(?=.{0,99}"audit\.k8s\.io/).{0,99}"items": ?\[')
    samples = {
        b'{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[]}\n'
        b"I0528 00:35:50.047101 1 a.go:1] hi": b"I0528 00:35:50.047101 1 a.go:1] hi"
    }

    def peel(self, line: bytes) -> Peeled | None:
        match json_object(line):
            case {"apiVersion": str(version), "items": list(items)} if "audit" in version:
                events = (entries.as_line(each) for each in items if isinstance(each, dict))
                return Peeled(to_bytes("\n".join(events)) or None)
        return None


class Shipper(Wrapper):
    name = "shipper"
    signature = re.compile(rf"(?m)^\{{(?:{_LINE_IN_A_FIELD}|{_MERGED_RECORD}|{_OF_GKE})".encode())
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


# A supervisor that quotes each line of its children in `msg="..."`, as k0s does.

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


# An export that is one JSON document, or several in a row, with a list of entries in each.
#
# That is what `aws logs get-log-events`, `filter-log-events` and `get-query-results` print, what
# Logs Insights and `az monitor` export, and what Event Hubs and the APIs of Loki and Log
# Analytics send.

_LISTS = "events|records|results?|tables|entries"
_LIST_START = re.compile(rf'^\[|"(?:{_LISTS}|items)"\s*:\s*\[', re.MULTILINE)
_BATCH = r'\{\s*"(?:messageType|logEvents|owner)"\s*:[^\[]*(?:\[[^\[]*)?(?:"logEvents"|"logStream")'
_AUDIT_LIST = r'\{\s*\n[^\[]*"audit\.k8s\.io/[^\[]*"items"'
_BETWEEN = re.compile(r"[\s,]*")


class JsonDocument(Document):
    name = "json-document"
    signature = re.compile(
        rb'\A\s*(?:\[\s*\{\s*"|%b|%b'
        rb'|\{\s*(?!"(?:ts|level|kind)")(?:"\w+"\s*:\s*(?:"[^"]*"\s*,|\{)\s*)*"(?:%b)"\s*:\s*\[)'
        % (_BATCH.encode(), _AUDIT_LIST.encode(), _LISTS.encode())
    )
    samples = {
        b'{\n "events": [\n  {"timestamp": 1779928550047,\n'
        b'   "message": "I0528 00:35:50.047101 1 a.go:1] hi"}\n ]\n}': (
            b"I0528 00:35:50.047101 1 a.go:1] hi"
        )
    }
    unordered = True

    def entries(self, text: bytes) -> Iterator[Entry]:
        document = text.decode(errors="surrogateescape")
        line_number, counted_to = 1, 0
        for start, item in self._items(document):
            line_number += document.count("\n", counted_to, start)
            counted_to = start
            for fields in filter(None, map(entries.unmerged, _fields_in(item))):
                if peeled := entries.peeled(fields):
                    yield Entry(line_number, peeled)

    def _items(self, document: str) -> Iterator[tuple[int, Any]]:
        """Decoded one by one, so that each has its line, and a cut costs only the last."""
        are_batches = re.match(rf"\s*{_BATCH}", document)  # these stand in no list
        start, at = re.compile(r'(?=\{\s*"messageType")|\A') if are_batches else _LIST_START, 0
        while at < len(document) and (opening := start.search(document, at)):
            at = opening.end()
            while (gap := _BETWEEN.match(document, at)) and not document.startswith("]", gap.end()):
                if are_batches and gap.end() == len(document):
                    return
                try:
                    item, at = JSON.raw_decode(document, gap.end())
                except (ValueError, RecursionError):
                    self.lose("list of entries is cut off or damaged; what came before is kept")
                    break
                yield gap.end(), item
            at += 1


def _fields_in(item: Any) -> list[dict[str, Any]]:
    match item:
        case {"stream": dict(labels), "values": list(values)}:  # Loki
            pairs = (value for value in values if isinstance(value, list) and len(value) > 1)
            return [{"labels": labels, "time": pair[0], "line": pair[1]} for pair in pairs]
        case {"columns": list(columns), "rows": list(rows)}:  # Log Analytics
            names = [str(each.get("name") if isinstance(each, dict) else each) for each in columns]
            return [dict(zip(names, row, strict=False)) for row in rows if isinstance(row, list)]
        case {"logEvents": list(events)}:  # a subscription of CloudWatch
            return [
                {"logStream": item.get("logStream"), "logGroup": item.get("logGroup")} | event
                for event in events
                if isinstance(event, dict)
            ]
        case {"auditID": _}:
            return [{"log": entries.as_line(item)}]
        case [{"field": _}, *_]:  # Logs Insights
            return [{str(c.get("field")): c.get("value") for c in item if isinstance(c, dict)}]
        case dict():
            return [item]
    return []


# A console's CSV with a column of messages: CloudWatch Logs Insights, Log Analytics, Grafana.

_COLUMN = rb' *"?[\w@. \[\]()/-]*"?'
_TEXT_COLUMN = rb' *"?(?:@|jsonPayload\.)?(?i:%b)"? *' % "|".join(entries.TEXT_KEYS).encode()
# Log Analytics and spreadsheets write times in the user's own way: `3/4/2025, 1:00:00.104 PM`.
_LOCAL_TIME = re.compile(
    r"(\d\d?)[/.](\d\d?)[/.](\d{4}),? (\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s?([AaPp][Mm])?"
)
_HEADER = re.compile(KLOG_HEADER)


class CsvExport(Document):
    name = "csv"
    signature = re.compile(
        rb"\A(?:sep=.)?\n*(?:%b[,;\t])*%b(?:[,;\t]%b)*\n" % (_COLUMN, _TEXT_COLUMN, _COLUMN)
    )
    samples = {
        b'@timestamp,@message\n2026-05-28 00:35:50.047,"I0528 00:35:50.047101 1 a.go:1] ""hi"""': (
            b'I0528 00:35:50.047101 1 a.go:1] "hi"'
        )
    }
    unordered = True

    def entries(self, text: bytes) -> Iterator[Entry]:
        table = re.sub("^sep=.", "", text.decode(errors="surrogateescape")) + "\n"  # Excel's hint
        if count := table.count("\r"):  # those that ended a line are gone by now
            self.losses["carriage return(s) inside a cell have become spaces"] += count
            table = table.replace("\r", " ")
        header = table.lstrip("\n").partition("\n")[0]
        delimiter = max(",;\t", key=header.count)
        csv.field_size_limit(max(csv.field_size_limit(), len(table)))  # a quote can be left open
        reader = csv.reader(
            io.StringIO(table), delimiter=delimiter, skipinitialspace=f"{delimiter} " in header
        )
        names = [name.strip() for name in next(filter(None, reader))]
        rows, line_number = {}, reader.line_num + 1
        for values in reader:
            if len(values) == len(names):
                rows[line_number] = dict(zip(names, values, strict=True))
            elif values:
                self.lose("rows do not have the columns of the first line, and are left out")
            line_number = reader.line_num + 1
        if time_column := entries.time_key(tuple(names)):
            _make_times_iso(list(rows.values()), time_column)
        yield from (Entry(number, entries.peeled(row)) for number, row in rows.items())


def _make_times_iso(rows: list[dict[str, str]], column: str) -> None:
    times = [(row, found) for row in rows if (found := _LOCAL_TIME.fullmatch(row[column]))]
    # Whether the day or the month comes first, only a record's own date can say.
    headers = ((_HEADER.search(" ".join(row.values())), found) for row, found in times)
    months = (
        int(header[0][1:3]) == int(found[1])
        for header, found in headers
        if header and found[1] != found[2]
    )
    is_month_first = next(months, all(int(found[1]) <= 12 for _, found in times))
    for row, found in times:
        first, second, year, hour, rest, half = found.groups()
        month, day = (first, second) if is_month_first else (second, first)
        hour = int(hour) % 12 + (12 if half.upper() == "PM" else 0) if half else int(hour)
        row[column] = f"{year}-{month:0>2}-{day:0>2} {hour:02}{rest}"
    if "UTC" in column:
        for row in rows:
            row[column] = row[column].removesuffix("Z") + "Z"
