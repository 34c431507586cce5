"""Excerpts to requests. Each log is one run, since an audit log shows no restart."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bootlake.components.audit.stages import SQL, stages
from bootlake.components.component import Found
from bootlake.components.json_lines import JsonReader
from bootlake.components.klog.distinct import detached
from bootlake.components.klog.log_facts import file_ids, log_facts
from bootlake.components.neighbour import Neighbour
from bootlake.schema import INTEGER, LOG_LETTER, REQUESTS, TEXT, make_id
from bootlake.wrappers.families import Family
from bootlake.wrappers.logs import Excerpt

_STAGE_BITS = np.uint64(2)  # the lowest of a request's hash
_LACK = "no line in it is a whole Kubernetes audit event in JSON"
_BROKEN = "{} audit line(s) are cut or malformed, and are left out"

is_whole = pl.col("stage").is_not_null()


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
            totals.group_by("copy", "source_id", maintain_order=True).agg(counts),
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
        flattened=False,
        tail_bytes=0,
        year=pl.col("received_at").dt.year().cast(INTEGER),
        year_from=pl.lit("log"),
        utc_offset_s=pl.lit(0, INTEGER),
        zone_from=pl.lit("log"),
    )
