"""Read audit lines, each of which is one stage of a request.

Only the fields that are named here are kept. A status message can quote a body, so only the name of
a webhook or policy is taken from it, and a `reason` only if it is one word.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from bootlake.components.durations import milliseconds
from bootlake.components.json_lines import JsonReader
from bootlake.components.klog.distinct import spread
from bootlake.components.positions import located
from bootlake.schema import LATENCY_COLUMNS, TEXT
from bootlake.wrappers.logs import Excerpt

_PATH_OF_FIELD = {
    "audit_id": "auditID",
    "stage_name": "stage",
    "received": "requestReceivedTimestamp",
    "staged": "stageTimestamp",
    "verb": "verb",
    "uri": "requestURI",
    "api_group": "objectRef.apiGroup",
    **{name: f"objectRef.{name}" for name in ("resource", "subresource", "namespace", "name")},
    "user_name": "user.username",
    "user_agent": "userAgent",
    "client_ip": "sourceIPs[0]",
    "code": "responseStatus.code",
    "given_reason": "responseStatus.reason",
    "message": "responseStatus.message",
    "notes": "annotations",
}
_PATHS = [f"$.{path}" for path in _PATH_OF_FIELD.values()]
_LATENCY, _MUTATION = "apiserver.latency.k8s.io/", "mutation.webhook.admission.k8s.io/"
_REFUSAL = (
    r'^(?:Internal error occurred: )?((?:failed calling|admission) webhook "[\w.-]+"'
    r"(?: denied the request)?)"
)
_POLICY = r"is forbidden: ValidatingAdmissionPolicy ''([\w.-]+)''"
# With a list of paths this takes half the time that it takes with `from_json` and a structure.
SQL = rf"""
WITH parsed AS (
    SELECT try(json_extract_string(text, {_PATHS})) AS row FROM lines
), fields AS (
    SELECT {", ".join(f"row[{at}] AS {name}" for at, name in enumerate(_PATH_OF_FIELD, 1))}
    FROM parsed
)
SELECT
    audit_id, verb, resource, subresource, namespace, name, user_name, user_agent, client_ip,
    nullif(api_group, '') AS api_group,
    try_cast(received AS TIMESTAMP) AS received_at,
    (epoch_us(try_cast(staged AS TIMESTAMP)) - epoch_us(received_at)) / 1000 AS stage_ms,
    CASE stage_name
        WHEN 'ResponseComplete' THEN 2 WHEN 'Panic' THEN 2
        WHEN 'ResponseStarted' THEN 1 WHEN 'RequestReceived' THEN 0
    END::UTINYINT AS stage,
    split_part(uri, '?', 1) AS url,
    try_cast(code AS BIGINT) AS status,
    CASE WHEN status >= 400 THEN coalesce(
        nullif(regexp_extract(message, '{_REFUSAL}', 1), ''),
        nullif(regexp_extract(given_reason, '^[A-Za-z]{{1,40}}$'), '')
    ) END AS reason,
    CASE WHEN status >= 400 THEN coalesce(
        nullif(split_part(reason, '"', 2), ''), nullif(regexp_extract(message, '{_POLICY}', 1), '')
    ) END AS refused_by,
    CASE WHEN contains(notes, '{_LATENCY}') THEN
        try(json_extract_string(notes, {[f'$."{_LATENCY}{part}"' for part in LATENCY_COLUMNS]}))
    END AS latencies,
    contains(notes, 'webhook.admission') AS has_hooks,
    CASE WHEN has_hooks THEN nullif(array_to_string(list_sort(list_distinct(
        regexp_extract_all(notes, '"{_MUTATION}\w+":"[^}}]*?\\"webhook\\": ?\\"([\w.-]+)', 1)
    )), ', '), '') END AS mutating_webhooks,
    CASE WHEN has_hooks THEN nullif(array_to_string(list_sort(list_distinct(
        regexp_extract_all(notes, '"failed-open\.[\w./]+":"([\w.-]+)"', 1)
    )), ', '), '') END AS failed_open_webhooks
FROM fields
"""
_IS_LONG_RUNNING = (
    pl.col("verb").is_in(["watch", "proxy"])
    | pl.col("subresource").is_in(["attach", "exec", "log", "portforward", "proxy"])
    | pl.col("url").str.starts_with("/debug/pprof/")
).fill_null(False)


def stages(excerpts: Sequence[Excerpt], reader: JsonReader) -> pl.DataFrame:
    """One row for each line that is not blank: `log`, `file`, `stage`, and what `requests` needs.

    `stage` counts up to 2 for the last, and is NULL for a line that is cut or malformed.
    """
    by_excerpt = [_lines(excerpt.text) for excerpt in excerpts]
    numbers = np.repeat(np.arange(len(excerpts)), [len(each) for each in by_excerpt])
    places = located(pl.DataFrame({"excerpt": numbers, "line": np.arange(len(numbers))}), excerpts)
    lines = pa.chunked_array(by_excerpt, pa.large_string())
    is_filled = pl.Series(lines, dtype=TEXT).str.contains(r"\S")
    if not is_filled.all():
        places, lines = places.filter(is_filled), lines.filter(is_filled.to_arrow())
    frame = places.select("log", "file", "line_number").hstack(reader.read(lines))

    stage, is_whole = pl.col("stage"), pl.col("audit_id", "stage_ms").is_not_null()
    # A request that fails to authenticate is answered with its `ResponseStarted`.
    is_over = (stage == 2) | ((stage == 1) & (pl.col("status") == 401))
    return frame.with_columns(
        *_latencies(frame["latencies"]),
        stage=pl.when(pl.all_horizontal(is_whole)).then(stage),
        duration_ms=pl.when(is_over).then("stage_ms"),
        client_name=pl.col("user_agent").str.extract("^[^/ ]+", 0),
        is_long_running=_IS_LONG_RUNNING,
    ).drop("has_hooks", "latencies", "stage_ms")


def _lines(text: bytes) -> pa.Array:
    """Views of the text. Copies, from `bytes.split` or polars, cost 10% more CPU time."""
    breaks = np.flatnonzero(np.frombuffer(text, np.uint8)[:-1] == ord("\n"))
    offsets = np.concatenate([[0], breaks + 1, [len(text)]])
    return pa.LargeStringArray.from_buffers(len(breaks) + 1, *map(pa.py_buffer, (offsets, text)))


def _latencies(lists: pl.Series) -> list[pl.Series]:
    """Few requests are slow enough to have any."""
    rows, count = lists.is_not_null().arg_true(), len(LATENCY_COLUMNS)
    parts = lists.gather(rows).explode().to_frame().select(milliseconds(pl.first())).to_series()
    places = spread(pl.int_range(len(rows), eager=True) * count, rows, len(lists))
    return [parts.gather(places + at).alias(n) for at, n in enumerate(LATENCY_COLUMNS.values())]
