"""The pairs of a trace, and the columns of `traces` that describe a request."""

import polars as pl

from bootlake.components.apiserver import trace_fields
from bootlake.components.distinct import per_distinct, spread
from bootlake.components.messages import as_maps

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


# The columns of `traces` that describe a request.

_COLUMN_OF_KEY = {
    "verb": "verb",
    "url": "url",
    "api-group": "api_group",
    "resource": "resource",
    "namespace": "namespace",
    "user-agent": "user_agent",
    "client": "client_ip",
    "audit-id": "audit_id",
}
_VERB_OF_HANDLER = {
    "Get": "GET",
    "List": "LIST",
    "Create": "POST",
    "Update": "PUT",
    "Patch": "PATCH",
    "Delete": "DELETE",
    "DeleteCollection": "DELETE",
    "WatchList": "WATCH",
}
_URL = (
    r"^/(?:api|apis/(?<url_group>[^/]+))/[^/]+/(?:watch/)?"
    r"(?:namespaces/(?<own_name>[^/]+)(?:/status|/finalize)?/?$"
    r"|(?:namespaces/(?<url_namespace>[^/]+)/)?(?<url_resource>[^/]+))"
)
# `leases.coordination.k8s.io` in a storage trace; `apps/v1, Resource=deployments` in a webhook's.
_RESOURCE = (
    r"^(?:(?<hook_group>[^/]*)/[^,]*, Resource=)?(?<plural>[^.]+)(?:\.(?<storage_group>.+))?$"
)
IS_LONG_RUNNING = pl.any_horizontal(
    pl.col("verb").is_in(["WATCH", "CONNECT"]),
    pl.col("url").str.contains(
        r"^/api/v1/(?:namespaces/[^/]+/(?:pods|services)|nodes)/[^/]+/"
        r"(?:log|exec|attach|portforward|proxy)(?:/|$)|^/debug/pprof/"
    ),
).fill_null(False)


def with_request(traces: pl.DataFrame) -> pl.DataFrame:
    """Fill the columns from the pairs in `rest` or, on old servers, from the name and URL."""
    pairs = trace_fields.entries(traces["rest"])
    known = pl.col("key").is_in(list(_COLUMN_OF_KEY))
    by_key = pairs.filter(known).partition_by("key", as_dict=True)
    columns = [as_maps(pairs.filter(~known), traces.height).alias("fields")]
    for key, name in _COLUMN_OF_KEY.items():
        found = by_key.get((key,), pairs.clear())
        columns.append(spread(found["value"], found["index"], traces.height).alias(name))
    words = pl.col("name").str.splitn(" /", 2)  # before 1.16: `Create /api/v1/...`
    traces = traces.with_columns(columns).with_columns(
        pl.col("user_agent", "client_ip", "verb").replace("unknown", None),
        url=pl.coalesce(
            "url",
            pl.when(words.struct[0].is_in(list(_VERB_OF_HANDLER))).then("/" + words.struct[1]),
        ),
        handler_verb=words.struct[0].replace_strict(_VERB_OF_HANDLER, default=None),
    )
    unsaid = traces.select(pl.when(pl.col("fields").map.get("api-version").is_null()).then("url"))
    traces = traces.hstack(
        per_distinct(unsaid.to_series(), lambda urls: urls.str.extract_groups(_URL).struct.unnest())
    )
    traces = traces.hstack(
        per_distinct(
            traces["resource"], lambda names: names.str.extract_groups(_RESOURCE).struct.unnest()
        )
    )
    of_namespace = pl.when(pl.col("own_name").is_not_null()).then(pl.lit("namespaces"))
    groups = (
        "api_group",
        "url_group",
        "hook_group",
        "storage_group",
        pl.col("fields").map.get("group"),
    )
    agent = pl.col("user_agent").str.splitn("/", 2).struct[0].str.splitn(" ", 2).struct[0]
    return traces.with_columns(
        is_request=pl.col("verb").is_not_null() | pl.col("handler_verb").is_not_null(),
        verb=pl.coalesce("verb", "handler_verb"),
        api_group=pl.coalesce(groups).replace("", None),
        resource=pl.coalesce("plural", "url_resource", of_namespace),
        namespace=pl.coalesce("namespace", "url_namespace", "own_name"),
        client_name=agent.replace("", None),
    ).with_columns(is_long_running=IS_LONG_RUNNING)
