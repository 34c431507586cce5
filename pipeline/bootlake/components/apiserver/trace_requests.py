"""The columns of `traces` that describe a request."""

import polars as pl

from bootlake.components.apiserver import trace_fields
from bootlake.components.klog.distinct import per_distinct, spread
from bootlake.components.klog.pairs import as_maps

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
    )
