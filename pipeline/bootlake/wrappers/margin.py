"""Any other text that stands before or after every line: an indent, a time, `apiserver | `.

The lines that have a record show the margin's shape, which is a row of fields. The fields that
are names say whose line it is.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise

from bootlake.wrappers.entries import owner_of_fields, owner_of_names
from bootlake.wrappers.logs import RECORD_START, REFUSED_FLAG
from bootlake.wrappers.wrapper import Owner, Peeled, Wrapper

_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_GROUPS = rb"[0-9a-f]{1,4}(?::[0-9a-f]{1,4})*"
_ADDRESS = rb"\d+(?:\.\d+){3}(?![\w.])|(?:%b)?::%b|(?:[0-9a-f]{1,4}:){7}\w+" % (_GROUPS, _GROUPS)
_NAME = rb"%b|[\w\x80-\xff][\w\x80-\xff.@/-]*" % _ADDRESS
# What the kinds of field look like. At each place, the first that fits is taken.
_FIELDS = {
    "labels": rb'\{(?:[^{}"]|%b)*\}' % _QUOTED,
    "time": rb"\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?",
    "pair": rb"[\w.-]+=(?:%b|[\w.:@/-]*)" % _QUOTED,
    "column": rb"[A-Za-z][^\t]*(?=\t)",
    "number": rb"(?!%b)\d(?:[-\d:.,/TZ+]*[\dZ])?(?![\w@-]|\.\w)" % _ADDRESS,
    "name": rb"(?:%b)(?![\w=])" % _NAME,
}
_TOKEN = re.compile(
    b"|".join(b"(?P<%b>%b)" % (kind.encode(), form) for kind, form in _FIELDS.items())
    + rb"|(?P<space> +)|(?s:.)"
)
_LABEL = re.compile(rb"([\w./-]+)=(%b|[^\s,}]*)" % _QUOTED)
_RECORD = re.compile(RECORD_START)
_ANCHOR = re.compile(rb"%b|%b|Flag --\S+ has been dep" % (RECORD_START, REFUSED_FLAG.encode()))
_FLUSH_LEFT = rb"%b|Trace\[|Error: |panic: |\t| >" % RECORD_START  # spaces before these are padding
_CONTINUATION = re.compile(rb"Trace\[\d+\]:|goroutine \d")
# Where the server is known to end a line, so that all after it is margin.
KNOWN_END = re.compile(rb"\] (?:Version: v\d[\w.+-]*|END\b|Serving securely on \S+:\d+)(.*)")
_SEVERITY = re.compile(rb"[IWEF](?=\d{4} )")
_MOST = 0.8  # of the records must fit a shape
_MAX_BYTES = 2000
_NAMES_TRIED = 9


class Margin(Wrapper):
    name = "margin"

    def __init__(self, before: bytes, after: bytes, lines: Sequence[bytes], block: bytes) -> None:
        """`before` and `after` are shapes. `lines` of the `block` show which fields are names."""
        super().__init__()
        self.signature = re.compile(before)
        self._after = re.compile(after + rb"\s*$") if after else None
        self._owner_of: dict[tuple[bytes, ...], Owner] = {}
        parts = list(filter(None, map(self._parts, lines)))
        fields = dict.fromkeys(field for _, row in parts for field in row)
        self._time = next((field for field in fields if field.startswith("time")), "")
        self._names = [
            field
            for field in fields
            if _is_name(
                field, [row[field] for _, row in parts if field in row], len(fields) == 1, block
            )
            and not _is_level([(text, row[field]) for text, row in parts if field in row])
        ]

    def peel(self, line: bytes) -> Peeled | None:
        parts = self._parts(line)
        if not parts:
            is_nobodys = self._names and _RECORD.match(line)
            return Peeled(line, owner=Owner(b"no margin")) if is_nobodys else None
        text, fields = parts
        return Peeled(text, fields.get(self._time), self._owner(fields) if self._names else None)

    def _parts(self, line: bytes) -> tuple[bytes, dict[str, bytes]] | None:
        before = self.signature.match(line)
        if not before or (before.end() and (_CONTINUATION.match(line) or _RECORD.match(line))):
            return None
        after = self._after and self._after.search(line, max(before.end(), len(line) - _MAX_BYTES))
        if after:
            return line[before.end() : after.start()], before.groupdict() | after.groupdict()
        return (line[before.end() :], before.groupdict()) if before.end() else None

    def _owner(self, fields: dict[str, bytes]) -> Owner:
        texts = tuple(fields.get(field, b"") for field in self._names)
        if texts not in self._owner_of:
            self._owner_of[texts] = _owner([text for text in texts if text])
        return self._owner_of[texts]


def _owner(texts: list[bytes]) -> Owner:
    """From a margin's names, its `key=value` pairs and its sets of labels."""
    labels = {
        f"labels.{key.decode()}": value.strip(b'"').decode(errors="replace")
        for text in texts
        for key, value in _LABEL.findall(text)
    }
    names = (text.decode(errors="replace") for text in texts if not _LABEL.search(text))
    by_name, by_label = owner_of_names(names), owner_of_fields(labels)
    return Owner(by_name.key + by_label.key, by_label.program or by_name.program.strip("{}"))


def is_suspected(lines: Sequence[bytes]) -> bool:
    """Whether anything stands before a record, or after a line's known end."""
    anchors = filter(None, map(_ANCHOR.search, lines))
    return any(found.start() for found in anchors) or any(map(after_known_end, lines))


def after_known_end(text: bytes) -> bytes:
    """What follows the first known end in `text`, on its line."""
    found = KNOWN_END.search(text)
    return found[1].rstrip() if found else b""


def learn(
    lines: Sequence[bytes], block: bytes, inner: Sequence[re.Pattern[bytes]]
) -> Margin | None:
    """The margin of most records among `lines`. It ends where an `inner` signature fits."""
    records = [line for line in lines if len(list(islice(_ANCHOR.finditer(line), 2))) == 1]
    if not records or len(records) < min(2, len(lines)):
        return None
    cuts = [_cut(line, inner) for line in records]
    before = _shape_before([line[:cut] for line, (cut, _) in zip(records, cuts, strict=True)])
    is_outer = any(has_inner for _, has_inner in cuts)
    # A comma there means CSV, in which the rest of the line is escaped.
    if before is None or (before.endswith(b",") and not is_outer):
        return None
    after = b"" if is_outer else _shape_after(lines, records)
    return Margin(before, after, records, block) if before or after else None


def _cut(line: bytes, inner: Sequence[re.Pattern[bytes]]) -> tuple[int, bool]:
    """Where the margin before a record ends, and whether another wrapper starts there."""
    record = _ANCHOR.search(line)
    assert record
    for gap in re.finditer(rb"[ \t]+|:", line[: min(record.start(), _MAX_BYTES)]):
        if any(signature.match(line[gap.end() :]) for signature in inner):
            return gap.end(), True
    return record.start(), False


def _shape_before(margins: list[bytes]) -> bytes | None:
    """Empty if most records have nothing before them; None if they have no shape in common."""
    if margins.count(b"") > (1 - _MOST) * len(margins):
        return b"" if margins.count(b"") >= _MOST * len(margins) else None
    texts = [margin for margin in margins if margin.strip() and len(margin) < _MAX_BYTES]
    if not texts:
        return min(filter(None, margins), key=len)  # an indent
    best, best_count = None, _MOST * len(margins) - 0.01
    for shape, _ in Counter(_shape(text.strip(b" "), "b") for text in texts).most_common(5):
        if shape is None:
            continue
        fitting = [text for text in texts if re.fullmatch(b" *%b *" % shape, text)]
        gap = min((len(text) - len(text.rstrip(b" ")) for text in fitting), default=0)
        is_glued = not gap and any(text[-1:].isalnum() for text in fitting)
        if len(fitting) > best_count and not is_glued:
            indent = b" *" if any(text.startswith(b" ") for text in fitting) else b""
            end = rb"(?: +(?=%b)| {%d}| *$)" % (_FLUSH_LEFT, gap) if gap else b""
            best, best_count = indent + shape + end, len(fitting)
    return best


def _shape_after(lines: Sequence[bytes], records: Sequence[bytes]) -> bytes:
    text = next(filter(None, map(after_known_end, lines)), b"")
    if not text or len(text) > _MAX_BYTES:
        return b""
    # A mere word has no shape of its own: every line ends with one.
    shape = re.escape(text) if re.fullmatch(rb"[\w .@/-]+", text) else _shape(text, "a")
    if shape is None:
        return b""
    count = sum(bool(re.search(shape + rb"\s*$", line[-_MAX_BYTES:])) for line in records)
    return shape if count >= max(2, _MOST * len(records)) else b""


def _shape(text: bytes, side: str) -> bytes | None:
    """A pattern for texts like this one, with a group for each field, named after its kind."""
    shape = b""
    for place, token in enumerate(_TOKEN.finditer(text)):
        kind = token.lastgroup
        if token[0] == b'"':
            return None  # CSV or JSON, in which the rest of the line is escaped
        if kind in _FIELDS:
            key = b"(?=%b=)" % re.escape(token[0].partition(b"=")[0]) if kind == "pair" else b""
            shape += b"%b(?P<%b>%b)" % (key, f"{kind}_{side}{place}".encode(), _FIELDS[kind])
        else:
            shape += b" +" if kind == "space" else re.escape(token[0])
    return shape


def _is_name(field: str, values: list[bytes], is_alone: bool, block: bytes) -> bool:
    """Line numbers run on, and ids never come back. A server's number goes to and fro."""
    kind = field.partition("_")[0]
    if kind == "time" or len(set(values)) > max(20, len(values) / 2):
        return kind == "labels" or (
            kind in ("name", "column", "pair") and _come_back(values, block)
        )
    if kind != "number":
        return True
    if not all(re.fullmatch(rb"0|[1-9]\d*", value) for value in values):
        return False
    if is_alone and len(set(values)) <= min(9, len(values) / 20):
        return True
    steps = [int(after) - int(before) for before, after in pairwise(values)]
    fewer, more = sorted((sum(step < 0 for step in steps), sum(step > 0 for step in steps)))
    return fewer > 0 and more <= 3 * fewer


def _come_back(values: list[bytes], block: bytes) -> bool:
    """Whether most stand beside several records, though among so many a sample has each once."""

    def record_count(value: bytes) -> int:
        ends = islice(re.finditer(rb"%b(?![\w.-]).*" % re.escape(value), block), _NAMES_TRIED)
        lines = (block[block.rfind(b"\n", 0, end.start()) + 1 : end.end()] for end in ends)
        return sum(bool(_RECORD.search(line)) for line in lines)

    tried = list(dict.fromkeys(values))[:_NAMES_TRIED]
    return sum(record_count(value) > 1 for value in tried) > len(tried) / 2


def _is_level(records: list[tuple[bytes, bytes]]) -> bool:
    """Whether a field's value follows from its record's severity, as syslog's `<14>` does.

    A program that logs only errors can make its name seem to.
    """
    pairs = {(text[:1], value) for text, value in records if _SEVERITY.match(text)}
    values = {value for _, value in pairs}
    are_words = all(map(bytes.isalpha, values))
    are_words &= not any((b"I", value) in pairs for letter, value in pairs if letter in b"EF")
    can_be = are_words or all(re.fullmatch(rb"\d+|\S+=\S*", value) for value in values)
    return can_be and len(values) > 1 and len(dict(pairs)) == len(pairs)
