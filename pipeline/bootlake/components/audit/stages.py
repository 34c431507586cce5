"""Read audit lines, each of which is one stage of a request.

Only the fields that are named here are kept. A status message can quote a body, so only the name of
a webhook or policy is taken from it, and a `reason` only if it is one word.
"""

import json
from collections.abc import Sequence

import polars as pl

from bootlake.components import json_lines
from bootlake.components.durations import milliseconds
from bootlake.components.klog.distinct import spread
from bootlake.components.positions import located
from bootlake.schema import LATENCY_COLUMNS
from bootlake.wrappers.logs import Excerpt

_FIELDS = {
    **dict.fromkeys(("auditID", "stage", "verb", "requestURI", "userAgent"), "VARCHAR"),
    **dict.fromkeys(("requestReceivedTimestamp", "stageTimestamp"), "TIMESTAMPTZ"),
    "user": {"username": "VARCHAR"},
    "sourceIPs": ["VARCHAR"],
    "objectRef": dict.fromkeys(
        ("apiGroup", "resource", "subresource", "namespace", "name"), "VARCHAR"
    ),
    "responseStatus": {"code": "BIGINT", "reason": "VARCHAR", "message": "VARCHAR"},
    "annotations": "MAP(VARCHAR, VARCHAR)",
}
_LATENCY = "apiserver.latency.k8s.io/"
_REFUSAL = (
    r'^(?:Internal error occurred: )?((?:failed calling|admission) webhook "[\w.-]+"'
    r"(?: denied the request)?)"
)
_POLICY = r"is forbidden: ValidatingAdmissionPolicy ''([\w.-]+)''"
_SQL = f"""
SELECT
    auditID AS audit_id,
    make_timestamp(epoch_us(requestReceivedTimestamp)) AS received_at,
    CASE stage
        WHEN 'RequestReceived' THEN 0 WHEN 'ResponseStarted' THEN 1
        WHEN 'ResponseComplete' THEN 2 WHEN 'Panic' THEN 2
    END::UTINYINT AS stage,
    (epoch_us(stageTimestamp) - epoch_us(requestReceivedTimestamp)) / 1000 AS stage_ms,
    verb,
    split_part(requestURI, '?', 1) AS url,
    nullif(objectRef.apiGroup, '') AS api_group,
    objectRef.resource, objectRef.subresource, objectRef.namespace, objectRef.name,
    "user".username AS user_name,
    userAgent AS user_agent,
    nullif(split_part(split_part(userAgent, '/', 1), ' ', 1), '') AS client_name,
    sourceIPs[1] AS client_ip,
    responseStatus.code AS status,
    CASE WHEN status >= 400 THEN coalesce(
        nullif(regexp_extract(responseStatus.message, '{_REFUSAL}', 1), ''),
        nullif(regexp_extract(responseStatus.reason, '^[A-Za-z]{{1,40}}$'), '')
    ) END AS reason,
    CASE WHEN status >= 400 THEN coalesce(
        nullif(split_part(reason, '"', 2), ''),
        nullif(regexp_extract(responseStatus.message, '{_POLICY}', 1), '')
    ) END AS refused_by,
    CASE WHEN map_contains(annotations, '{_LATENCY}total') THEN
        [{", ".join(f"annotations['{_LATENCY}{part}']" for part in LATENCY_COLUMNS)}]
    END AS latencies,
    nullif(array_to_string(list_sort(list_distinct([
        regexp_extract(note.value, '"webhook": ?"([\\w.-]+)"', 1)
        FOR note IN map_entries(annotations)
        IF starts_with(note.key, 'mutation.webhook.admission.k8s.io/')
    ])), ', '), '') AS mutating_webhooks
FROM (SELECT unnest(try(from_json(text, '{json.dumps(_FIELDS)}'))) FROM lines)
"""
_IS_LONG_RUNNING = (
    pl.col("verb").is_in(["watch", "proxy"])
    | pl.col("subresource").is_in(["attach", "exec", "log", "portforward", "proxy"])
    | pl.col("url").str.starts_with("/debug/pprof/")
).fill_null(False)


def stages(excerpts: Sequence[Excerpt]) -> pl.DataFrame:
    """One row for each line that is not blank: `log`, `file`, `stage`, and what `requests` needs.

    `stage` counts up to 2 for the last, and is NULL for a line that is cut or malformed.
    """
    frame = _lines(excerpts)
    frame = frame.drop("text").hstack(json_lines.selected(frame.select("text"), _SQL))
    stage, is_whole = pl.col("stage"), pl.col("audit_id", "stage_ms").is_not_null()
    # A request that fails to authenticate is answered with its `ResponseStarted`.
    is_over = (stage == 2) | ((stage == 1) & (pl.col("status") == 401))
    return frame.with_columns(
        *_latencies(frame["latencies"]),
        stage=pl.when(pl.all_horizontal(is_whole)).then(stage),
        duration_ms=pl.when(is_over).then("stage_ms"),
        is_long_running=_IS_LONG_RUNNING,
    ).drop("latencies", "stage_ms")


def _lines(excerpts: Sequence[Excerpt]) -> pl.DataFrame:
    texts = [pl.read_lines(excerpt.text, name="text") for excerpt in excerpts]
    frame = pl.concat([pl.DataFrame(schema={"text": pl.String}), *texts])
    numbers = pl.int_range(len(texts), eager=True).repeat_by(pl.Series(map(len, texts), dtype=pl.UInt32))
    frame = frame.with_columns(excerpt=numbers.explode(), line=pl.int_range(pl.len()))
    frame = located(frame, excerpts).filter(pl.col("text").str.contains(r"\S"))
    return frame.select("log", "file", "line_number", "text")


def _latencies(lists: pl.Series) -> list[pl.Series]:
    """Few requests are slow enough to have any."""
    rows = lists.is_not_null().arg_true()
    parts = enumerate(LATENCY_COLUMNS.values())
    few = lists.gather(rows).to_frame().select(
        milliseconds(pl.first().list.get(place)).alias(name) for place, name in parts
    )
    return [spread(column, rows, len(lists)) for column in few]
