"""Mask the parts of a message that differ from run to run."""

import polars as pl

_EDGE = r"(?-u:\b)"
_HEX, _RANDOM = "[0-9a-f]", "[bcdfghjklmnpqrstvwxz2456789]"  # Kubernetes' alphabet for suffixes
_GROUPS = f"{_HEX}{{1,4}}(?::{_HEX}{{1,4}})*"
_MASKS = {
    r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ][0-9:.]{8,}(?:Z|[+-][0-9:]{4,5})?": "<time>",
    f"{_EDGE}(?:{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}|0x{_HEX}+|{_HEX}{{12,}}){_EDGE}": "<id>",
    rf"(?:{_EDGE}[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}}|\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\]"
    rf"|{_EDGE}(?:{_GROUPS}::{_GROUPS}|(?:{_HEX}{{1,4}}:){{7}}{_HEX}{{1,4}}){_EDGE})(?::[0-9]+)?": "<ip>",
    f"-(?:(?:{_RANDOM}{{6,10}}-)?{_RANDOM}{{5}}|{_RANDOM}{{8,10}}|[a-z2-7]{{26}}){_EDGE}": "-<id>",
    rf"{_EDGE}(?:[0-9]+(?:\.[0-9]+)?(?:ns|µs|us|ms|s|m|h)?)+{_EDGE}": "<n>",
    f"{_EDGE}[a-z0-9]*[0-9]{{4}}[a-z0-9]*{_EDGE}": "<id>",
    r"[ \t\n\r]{2,}|[\t\n\r]": " ",
}
_STACK = r"(?s)\s+(?:goroutine [0-9]+ \[|stacktrace=).*"
_LONGEST = 2000


def templates(texts: pl.Series, names: pl.Series) -> pl.Series:
    """Where there is a name, it stays whole: `hook-1` is not `hook-2`."""
    text, name = pl.col("text"), pl.col("name")
    # A stack's frames and their order vary from crash to crash.
    frame = pl.DataFrame({"text": texts.str.replace(_STACK, ""), "name": names})
    masked = pl.coalesce(text.str.split(name).list.join("\0"), text)
    for pattern, mask in _MASKS.items():
        masked = masked.str.replace_all(pattern, mask)
    whole = pl.coalesce(text.str.split("\0").list.join(name), text)
    return frame.with_columns(masked).select(whole.str.strip_chars().str.head(_LONGEST)).to_series()
