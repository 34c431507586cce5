"""Mask the parts of a message that differ from run to run."""

import polars as pl

from bootlake.components.klog.distinct import per_distinct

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

text, name = pl.col("text"), pl.col("name")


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
