"""Excerpts to requests. Each log is one run, since an audit log shows no restart."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from bootlake.components.component import LINES, Found
from bootlake.components.distinct import detached, spread
from bootlake.components.lines import JsonReader, located
from bootlake.components.messages import milliseconds
from bootlake.components.neighbour import Neighbour
from bootlake.components.segments import file_ids, log_facts
from bootlake.schema import INTEGER, LATENCY_COLUMNS, LOG_LETTER, REQUESTS, TEXT, make_id
from bootlake.wrappers.families import Family
from bootlake.wrappers.logs import Excerpt

_STAGE_BITS = np.uint64(2)  # the lowest of a request's hash
_LACK = "no line in it is a whole Kubernetes audit event in JSON"
_BROKEN = "{} audit line(s) are cut or malformed, and are left out"

is_whole = pl.col("stage").is_not_null()
_took_us = (pl.col("duration_ms").fill_null(0) * 1000).cast(INTEGER)
logged_at = pl.col("received_at").dt.epoch("us") + _took_us


class AuditParser:
    """A request's stages can lie gigabytes apart, so a hash of each waits here: 8 bytes a line."""

    def __init__(self, component: Neighbour) -> None:
        self._component, self._reader = component, JsonReader(SQL)
        self._thread = ThreadPoolExecutor(1)
        self._ahead: Future[pl.DataFrame] | None = None
        self._totals: list[pl.DataFrame] = []
        self._hashes: list[NDArray[np.uint64]] = []
        self._is_last_stage = pl.Series(dtype=pl.Boolean)  # of each row that `events` is to get
        self._places = pl.DataFrame()

    def records(self, excerpts: Sequence[Excerpt], unfinished: Collection[int]) -> pl.DataFrame:
        frame = self._stages(excerpts, goes_on=bool(unfinished))
        totals = frame.group_by("log", "file", maintain_order=True).agg(
            pl.col("audit_id", "received_at").filter(is_whole).first(),
            record_count=is_whole.sum().cast(INTEGER),
            bare_count=(~is_whole).sum().cast(INTEGER),
            first_line=pl.min("line_number"),
            last_line=pl.max("line_number"),
            first_clock=logged_at.filter(is_whole).first(),
        )
        self._totals.append(detached(totals))
        frame = frame.filter(is_whole)
        # A client may choose its audit id, and use it again.
        request = frame.select("log", "audit_id", "received_at").hash_rows().to_numpy()
        self._hashes.append(request << _STAGE_BITS | frame["stage"].to_numpy())
        return frame

    def runs(self, families: Sequence[Family]) -> Found:
        totals, self._totals = pl.concat(self._totals), []
        self._is_last_stage, self._hashes = _are_last_stages(np.concatenate(self._hashes)), []
        totals = (
            totals.join(log_facts(families).select("log", "family"), "log", maintain_order="left")
            .join(file_ids(families), ["family", "file"], maintain_order="left")
            .with_columns(copy="log")
        )
        counts = pl.sum("record_count", "bare_count")
        broken = totals.group_by("family").agg(counts).filter(pl.col("bare_count") > 0)
        totals = totals.filter(pl.col("record_count").sum().over("log") > 0)
        copies = _copies(totals)
        self._places = (
            totals.select("log", "file", "copy", "source_id")
            .unique()
            .join(copies.select("copy", log_id="run_id"), "copy")
        )
        return Found(
            copies,
            totals.group_by("copy", "source_id", maintain_order=True).agg(counts, *LINES),
            broken.select("family", note=pl.format(_BROKEN, "bare_count")),
            self._component.refusals(families, set(copies["family"]), _LACK),
        )

    def events(self, records: pl.DataFrame) -> pl.DataFrame:
        is_last, self._is_last_stage = (
            self._is_last_stage[: records.height],
            self._is_last_stage[records.height :],
        )
        requests = records.filter(is_last).join(
            self._places, ["log", "file"], maintain_order="left"
        )
        return requests.select("copy", *REQUESTS.schema)

    def _stages(self, excerpts: Sequence[Excerpt], *, goes_on: bool) -> pl.DataFrame:
        """A large log is parsed while its next excerpts are read, which saves 25% of wall time."""
        earlier = [self._ahead.result()] if self._ahead else []
        if not goes_on:
            self._ahead = None
            return pl.concat([*earlier, stages(excerpts, self._reader)])
        ready = earlier[0] if earlier else stages([], self._reader)
        self._ahead = self._thread.submit(stages, excerpts, self._reader)
        return ready


def _are_last_stages(hashes: NDArray[np.uint64]) -> pl.Series:
    """The last stage repeats all that the earlier ones said. Sorting needs little memory."""
    order = np.argsort(hashes, kind="stable")
    requests = hashes[order] >> _STAGE_BITS
    is_last = np.ones(len(order), bool)
    is_last[order[:-1]] = requests[:-1] != requests[1:]
    return pl.Series(is_last)


def _copies(totals: pl.DataFrame) -> pl.DataFrame:
    """A log is named after its first request. That recipe must never change."""
    logs = totals.group_by("copy", maintain_order=True).agg(
        pl.col("family", "audit_id", "received_at").first(ignore_nulls=True),
        timed_count=pl.sum("record_count"),
    )
    logs = logs.with_columns(first_clock=pl.col("received_at").dt.epoch("us"))
    firsts = logs["audit_id", "first_clock"].iter_rows()
    ids = [make_id(LOG_LETTER, f"{audit_id}\n{clock}") for audit_id, clock in firsts]
    return logs.select(
        *("copy", "family", "timed_count", "first_clock"),
        run_id=pl.Series(ids, dtype=TEXT),
        component=pl.lit("audit"),
        has_start=False,
        flattened=False,
        tail_bytes=0,
        year=pl.col("received_at").dt.year().cast(INTEGER),
        year_from=pl.lit("log"),
        utc_offset_s=pl.lit(0, INTEGER),
        zone_from=pl.lit("log"),
    )


# Each line is one stage of a request, and only the fields that are named here are kept. A status
# message can quote a body, so only the name of a webhook or policy is taken from it, and a `reason`
# only if it is one word.
_PATH_OF_FIELD = {
    "audit_id": "auditID",
    "stage_name": "stage",
    "received": "requestReceivedTimestamp",
    "staged": "stageTimestamp",
    "old_received": "timestamp",  # the oldest events have no other time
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
# A cast to TIMESTAMP drops an offset.
_TIME = """CASE WHEN NOT ends_with({0}, 'Z') AND regexp_matches({0}, ':.*[+-]')
    THEN try(make_timestamp(epoch_us({0}::TIMESTAMPTZ))) ELSE try_cast({0} AS TIMESTAMP) END"""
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
    {_TIME.format("coalesce(received, old_received)")} AS received_at,
    (epoch_us({_TIME.format("staged")}) - epoch_us(received_at)) / 1000 AS stage_ms,
    received_at BETWEEN '2000-01-01' AND '2100-01-01' AND audit_id IS NOT NULL
        AND (received IS NULL OR abs(stage_ms) < 1e12) AS is_sound,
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

    stage = pl.col("stage")
    # A request that fails to authenticate is answered with its `ResponseStarted`.
    is_over = (stage == 2) | ((stage == 1) & (pl.col("status") == 401))
    return frame.with_columns(
        *_latencies(frame["latencies"]),
        stage=pl.when("is_sound").then(stage),
        duration_ms=pl.when(is_over).then("stage_ms"),
        client_name=pl.col("user_agent").str.extract("^[^/ ]+", 0),
        is_long_running=_IS_LONG_RUNNING,
    ).drop("has_hooks", "latencies", "stage_ms", "is_sound")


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
