"""What a message says: its kind and subject by the rules, its template, pairs and duration."""

import re
from collections.abc import Sequence

import polars as pl

from bootlake.components.distinct import per_distinct, spread
from bootlake.components.rules import Rule

_START = "\0"  # is put before each message, so that a literal search can be tied to its start
_COMMON_KINDS = ("other", "trace", "panic", "panic_recovered")
_SEARCHED_CHARS = 400
# Flattening glues a bare `panic:` line to the record before it.
_GLUED_PANIC = r"[^a] (?:panic|fatal error): .* goroutine [0-9]+ \[running\]: "
_SPEC = r"(?s)&Container\{(?:.*\}( start failed in pod .*)|.*)"
CUT = "<cut>"

text, kind, name = map(pl.col, ("text", "kind", "name"))


def meanings(messages: pl.Series, rules: Sequence[Rule]) -> pl.DataFrame:
    """`kind`, `subject`, `template`, `attrs`, `duration_ms` and `bare_severity`."""
    kinds = pl.Enum(list(dict.fromkeys([*_COMMON_KINDS, *(rule.kind for rule in rules)])))
    kind_of = {phrase.replace("^", _START): rule.kind for rule in rules for phrase in rule.phrases}
    frame = pl.DataFrame({"text": messages, "attrs": attributes(messages)}).with_row_index()
    # From 1.31 many errors are wrapped. Unwrapped, they keep their kind and template.
    wrapped = pl.when(text.str.starts_with('"Unhandled Error" ')).then(
        pl.col("attrs").map.get("err")
    )
    frame = frame.with_columns(text=pl.coalesce(wrapped, text))
    start = _START + text.str.strip_prefix('"').str.head(_SEARCHED_CHARS)
    phrase = start.str.extract_many(list(kind_of), leftmost=True).list.first()
    found = phrase.replace_strict(kind_of, default="other", return_dtype=kinds)
    frame = _with_subjects(frame.with_columns(kind=found), rules)

    is_trace = (kind == "trace") & text.str.starts_with("Trace[")
    prose = frame["index", "text", "kind", "subject"].filter(~is_trace.fill_null(False))
    prose = prose.with_columns(
        name=pl.when(kind.is_in([rule.kind for rule in rules if rule.subject_in_template])).then(
            "subject"
        ),
        glued=text.str.contains(_GLUED_PANIC) & (kind != "panic_recovered"),
    )
    frame = frame.with_columns(
        kind=frame["kind"].scatter(prose["index"].filter(prose["glued"]), "panic"),
        template=spread(templates(prose["text"], prose["name"]), prose["index"], frame.height),
    )
    durations = (
        pl.when(kind == rule.kind).then(text).str.extract(rule.duration)
        for rule in rules
        if rule.duration
    )
    severities = {rule.kind: rule.bare_severity for rule in rules}
    return frame.select(
        "kind",
        "subject",
        duration_ms=milliseconds(pl.coalesce(*durations, pl.when(False).then(text))),
        template=pl.coalesce("template", pl.format('Trace "{}"', "subject")),
        attrs="attrs",
        bare_severity=kind.replace_strict(severities, default="info", return_dtype=pl.String),
    )


def _with_subjects(frame: pl.DataFrame, rules: Sequence[Rule]) -> pl.DataFrame:
    """A message that does not fit its rule's pattern is `other` after all."""
    subject, patterns = pl.col("subject"), {rule.kind: rule.pattern for rule in rules}
    groups = frame["index", "text", "kind"].partition_by("kind", as_dict=True)
    found = [
        group.with_columns(subject=text.str.extract(pattern)).select(
            "index", subject, fits=pl.when(subject.is_null()).then(text).str.contains(pattern)
        )
        for (name,), group in groups.items()
        if (pattern := patterns.get(name))
    ]
    if not found:
        return frame.with_columns(subject=pl.lit(None, pl.String))
    tried = pl.concat(found)
    return frame.with_columns(
        kind=frame["kind"].scatter(tried["index"].filter(~tried["fits"]), "other"),
        subject=spread(tried["subject"], tried["index"], frame.height),
    )


def without_specs(messages: pl.Series) -> pl.Series:
    """A kubelet dumps the spec of a container that fails to start, also from inside k3s."""
    if not messages.str.contains("&Container{", literal=True).any():
        return messages
    return messages.str.replace(_SPEC, f"{CUT}$1")


# Mask the parts of a message that differ from run to run.

_EDGE = r"(?-u:\b)"
_HEX, _RANDOM = "[0-9a-f]", "[bcdfghjklmnpqrstvwxz2456789]"  # Kubernetes' alphabet for suffixes
_GROUPS = f"{_HEX}{{1,4}}(?::{_HEX}{{1,4}})*"
_IPV4 = rf"{_EDGE}[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}}(?::[0-9]+)?"
_IPV6 = f"{_EDGE}(?:{_GROUPS}::{_GROUPS}|(?:{_HEX}{{1,4}}:){{7}}{_HEX}{{1,4}}){_EDGE}"
_UUID = f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"
_POD_SUFFIX = f"(?:{_RANDOM}{{6,10}}-)?{_RANDOM}{{5}}|{_RANDOM}{{8,10}}|[a-z2-7]{{26}}"
_MASKS = {
    # A stack's frames and their order vary from crash to crash.
    r"(?s)[ \t\n]+(?:goroutine [0-9]+ \[|stacktrace=).*": "",
    r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ][0-9:.]{8,}(?:Z|[+-][0-9:]{4,5})?": "<time>",
    f"{_EDGE}(?:{_UUID}|0x{_HEX}+|{_HEX}{{12,}}){_EDGE}": "<id>",
    rf"(?:\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\]|{_IPV6})(?::[0-9]+)?": "<ip>",
    f"-(?:{_POD_SUFFIX}){_EDGE}": "-<id>",
    rf"{_EDGE}(?:[0-9]+(?:\.[0-9]+)?(?:ns|µs|us|ms|s|m|h)?)+{_EDGE}": "<n>",
    f"{_EDGE}[a-z0-9]*[0-9]{{4}}[a-z0-9]*{_EDGE}": "<id>",
    r"[ \t\n\r\u00a0]{2,}|[\t\n\r\u00a0]": " ",
}
_LONGEST = 2000


def templates(texts: pl.Series, names: pl.Series) -> pl.Series:
    """Where there is a name, it stays whole: `hook-1` is not `hook-2`."""
    # Most messages differ in an address alone, so few are left for the other masks.
    hidden = pl.coalesce(text.str.split(name).list.join("\0"), text).str.replace_all(_IPV4, "<ip>")
    frame = pl.DataFrame({"text": texts, "name": names}).with_columns(hidden)
    frame = frame.with_columns(per_distinct(frame["text"], _masked))
    whole = pl.coalesce(text.str.split("\0").list.join(name), text)
    return frame.select(whole).to_series()


def _masked(texts: pl.Series) -> pl.DataFrame:
    masked = text
    for pattern, mask in _MASKS.items():
        masked = masked.str.replace_all(pattern, mask)
    return texts.to_frame("text").select(masked.str.strip_chars().str.head(_LONGEST))


# The `key=value` pairs of structured messages, and Go's quoting.

QUOTED = r'"(?:[^"\\]|\\.)*"'
_NESTING = 8
_COMMON_ESCAPES = {"\\\\": "\\", '\\"': '"', "\\n": "\n", "\\t": "\t"}
_ESCAPE = re.compile(rb"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U(00(?:0[0-9a-f]|10)[0-9a-f]{4})|(.))")
_LETTERS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))


def _bracketed(depth: int) -> str:
    inner = f"|{_bracketed(depth - 1)}" if depth else ""
    return rf'[\[{{(](?:{QUOTED}|[^\[\]{{}}()"]{inner})*[\]}})]'


# The forms of a value: quoted; on lines of its own; the same, flattened; Go's or JSON's brackets.
_PAIR = (
    rf'(?s) +[^ \t\n="]+=(?:{QUOTED}|<[ \t]*\n.*?\n ?>|< .*? >'
    rf'|(?:[^ \t\n\[\]{{}}()"]|{_bracketed(_NESTING)})*)'
)


def attributes(messages: pl.Series) -> pl.Series:
    """Each message's pairs as a map. NULL unless all that follows the quoted text is pairs."""
    message, tail, pair, value = map(pl.col, ("message", "tail", "pair", "value"))
    frame = messages.to_frame("message").with_row_index()
    entries = (
        frame.filter(message.str.starts_with('"'))
        .select("index", tail=message.str.replace(f"^{QUOTED}", ""))
        .with_columns(pair=tail.str.extract_all(_PAIR))
        .filter(pair.list.join("") == tail)
        .explode("pair")
        .select("index", pair.str.splitn("=", 2).struct.rename_fields(["key", "value"]))
        .unnest("pair")
    )
    angled = pl.when(value.str.starts_with("<"), value.str.contains(r"(?s)^<\s.*\s>$")).then(value)
    block = angled.str.slice(1).str.strip_suffix(">").str.replace_all("\n\t", "\n", literal=True)
    quoted = entries.select(pl.when(value.str.starts_with('"')).then(value)).to_series()
    entries = entries.with_columns(
        pl.col("key").str.strip_chars(),
        value=pl.coalesce(unquoted(quoted), block.str.strip_chars(), value).replace("", None),
    )
    return as_maps(entries, len(messages)).alias("attrs")


def as_maps(entries: pl.DataFrame, height: int) -> pl.Series:
    """Rows of `index`, `key` and `value` as one map for each index below `height`."""
    maps = entries.group_by("index").agg(pairs=pl.struct("key", "value"))
    return spread(maps["pairs"].list.to_map(), maps["index"], height)


def unquoted(quoted: pl.Series) -> pl.Series:
    """Undo Go's `%q`. Python takes only the few values that have an unusual escape."""
    inner = quoted.str.strip_prefix('"').str.strip_suffix('"')
    if not inner.str.contains("\\", literal=True).any():
        return inner
    unusual = inner.str.contains(r'\\[^"\\nt]').arg_true()
    plain = inner.str.replace_many(_COMMON_ESCAPES)
    return plain.scatter(
        unusual, pl.Series(map(_unescaped, inner.gather(unusual)), dtype=pl.String)
    )


def _unescaped(text: str) -> str:
    def replacement(found: re.Match[bytes]) -> bytes:
        byte, short, long, letter = found.groups()
        if byte:
            return bytes([int(byte, 16)])
        if letter:
            return bytes([_LETTERS.get(letter[0], letter[0])])
        return chr(int(short or long, 16)).encode(errors="replace")

    return _ESCAPE.sub(replacement, text.encode()).decode(errors="replace")


# Durations as Go prints them: `850ns`, `12.5µs`, `1.16s`, `1h0m1s`. All else is NULL.

_NS = {"ns": 1.0, "us": 1e3, "µs": 1e3, "μs": 1e3, "\ufffds": 1e3, "ms": 1e6, "s": 1e9}


def nanoseconds(duration: pl.Expr) -> pl.Expr:
    parts = duration.str.extract_groups(
        r"^(?<sign>-)?(?:(?<h>[0-9]+)h)?(?:(?<m>[0-9]+)m)?(?<number>[0-9.]+)(?<unit>[^0-9.]?s)$"
    )

    def number(name: str) -> pl.Expr:
        return pl.field(name).cast(pl.Float64, strict=False)

    total = (
        number("h").fill_null(0) * 3600e9
        + number("m").fill_null(0) * 60e9
        + number("number")
        * pl.field("unit").replace_strict(_NS, default=None, return_dtype=pl.Float64)
    ) * pl.when(pl.field("sign").is_null()).then(1).otherwise(-1)
    total = pl.when(total.abs() < 1e17).then(total.round()).cast(pl.Int64, strict=False)
    return parts.struct.with_fields(ns=total).struct.field("ns")


def milliseconds(duration: pl.Expr) -> pl.Expr:
    return (nanoseconds(duration) / 1e6).round(6)
