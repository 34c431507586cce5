"""The `key:value,key:value` pairs of a trace, which the server prints with no escaping."""

import polars as pl

from bootlake.components.klog.distinct import per_distinct

_KEYS = (
    *("accept", "audit-id", "client", "api-group", "api-version", "name", "subresource"),
    *("namespace", "protocol", "resource", "scope", "url", "user-agent", "verb", "key", "type"),
    *("group", "resourceVersion", "resourceVersionMatch", "resource-version", "limit", "continue"),
    *("configuration", "webhook", "operation", "UID", "method", "mediaType", "ID", "Depth"),
    *("Reason", "len", "count", "size", "writer", "firstWrite", "err", "error", "encoder"),
)
# The keys of a request, in the order of each generation of servers, the fullest first.
_LAYOUTS = [
    layout.split()
    for layout in (
        "accept audit-id client api-group api-version name subresource namespace protocol"
        " resource scope url user-agent verb",
        "accept audit-id client protocol resource scope url user-agent verb",
        "url user-agent audit-id client accept protocol",
        "url user-agent client accept protocol",
        "url user-agent client",
    )
]
# The client chooses these, so they can hold what looks like further pairs.
_FREE_TEXT = {"accept": ".*?", "audit-id": ".*?", "name": ".*?", "url": ".*?", "user-agent": ".*"}
_TAKES_THE_REST = ("err", "error", "encoder")
_CUT = "\0"

text, key, index = pl.col("text"), pl.col("key"), pl.col("index")


def entries(texts: pl.Series) -> pl.DataFrame:
    """One row for each pair: `index` into `texts`, `key` and `value`."""
    frame = texts.to_frame("text").with_row_index().filter(text != "")
    cuts = {f",{name}:": f"{_CUT}{name}:" for name in _KEYS}
    pairs = _split(frame.with_columns(text.str.replace_many(cuts)))
    doubtful = _doubtful(pairs)
    if len(doubtful):
        again = frame.filter(index.is_in(doubtful.implode()))
        pairs = pl.concat([pairs.filter(~index.is_in(doubtful.implode())), _split(_recut(again))])
    return pairs.with_columns(pl.col("value").replace("", None))


def _split(frame: pl.DataFrame) -> pl.DataFrame:
    pair = text.str.splitn(":", 2).struct.rename_fields(["key", "value"])
    return (
        frame.with_columns(text.str.split(_CUT))
        .explode("text")
        .select("index", pair)
        .unnest("text")
    )


def _doubtful(pairs: pl.DataFrame) -> pl.Series:
    """The texts in which a cut at every known key may be wrong."""
    keys = pairs.group_by("index").agg(key).with_columns(key.list.join(" "))
    odd_request = key.str.contains("^(?:accept|url) ") & ~key.is_in(list(map(" ".join, _LAYOUTS)))
    goes_on = key.str.contains(f"(?:^| )(?:{'|'.join(_TAKES_THE_REST)}) ")
    repeats = key.str.split(" ").list.n_unique() <= key.str.count_matches(" ")
    odd = per_distinct(keys["key"], lambda s: s.to_frame().select(odd_request | goes_on | repeats))
    return keys["index"].filter(odd.to_series())


def _recut(frame: pl.DataFrame) -> pl.DataFrame:
    """Cut by the first layout that fits; else at each key once, and never after an error."""
    fitted = []
    for layout in _LAYOUTS:
        pattern = ",".join(f"({name}:{_FREE_TEXT.get(name, '[^,]*')})" for name in layout)
        groups = text.str.extract_groups(f"(?s)^{pattern}$").struct.unnest()
        fitted.append(pl.concat_str(groups, separator=_CUT))
    once = pl.Series(map(_cut_once, frame["text"]), dtype=pl.String)
    return frame.with_columns(text=pl.coalesce(*fitted, once))


def _cut_once(pairs: str) -> str:
    out, seen = "", set[str]()
    for part in pairs.split(","):
        name = part.partition(":")[0]
        starts = not seen or (
            name in _KEYS and ":" in part and name not in seen and seen.isdisjoint(_TAKES_THE_REST)
        )
        out += (_CUT if starts else ",") + part
        seen |= {name} if starts else set()
    return out[1:]
