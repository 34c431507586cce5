"""An export that is one JSON document, or several in a row, with a list of entries in each.

That is what `aws logs get-log-events`, `filter-log-events` and `get-query-results` print, what
Logs Insights and `az monitor` export, and what Event Hubs and the APIs of Loki and Log
Analytics send.
"""

import re
from collections.abc import Iterator
from typing import Any

from bootlake.wrappers import entries
from bootlake.wrappers.wrapper import JSON, Document, Entry

_LISTS = "events|records|results?|tables"
_LIST_START = re.compile(rf'^\[|"(?:{_LISTS})"\s*:\s*\[', re.MULTILINE)
_BETWEEN = re.compile(r"[\s,]*")


class JsonDocument(Document):
    name = "json-document"
    signature = re.compile(
        rb'\A\s*(?:\[\s*\{\s*"|\{\s*(?!"(?:ts|level|kind)")(?:"\w+"\s*:\s*(?:"[^"]*"\s*,|\{)\s*)*'
        rb'"(?:%b)"\s*:\s*\[)' % _LISTS.encode()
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
        at = 0
        while opening := _LIST_START.search(document, at):
            at = opening.end()
            while (gap := _BETWEEN.match(document, at)) and not document.startswith("]", gap.end()):
                try:
                    item, at = JSON.raw_decode(document, gap.end())
                except (ValueError, RecursionError):
                    self.lose("list of entries is cut off or damaged; what came before is kept")
                    break
                yield gap.end(), item


def _fields_in(item: Any) -> list[dict[str, Any]]:
    match item:
        case {"stream": dict(labels), "values": list(values)}:  # Loki
            pairs = (value for value in values if isinstance(value, list) and len(value) > 1)
            return [{"labels": labels, "time": pair[0], "line": pair[1]} for pair in pairs]
        case {"columns": list(columns), "rows": list(rows)}:  # Log Analytics
            names = [str(each.get("name") if isinstance(each, dict) else each) for each in columns]
            return [dict(zip(names, row, strict=False)) for row in rows if isinstance(row, list)]
        case [{"field": _}, *_]:  # Logs Insights
            return [{str(c.get("field")): c.get("value") for c in item if isinstance(c, dict)}]
        case dict():
            return [item]
    return []
