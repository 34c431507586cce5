"""The `key=value` pairs of structured messages, and Go's quoting."""

import re

import polars as pl

from bootlake.components.klog.distinct import spread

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
