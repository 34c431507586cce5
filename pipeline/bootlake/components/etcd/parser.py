"""Excerpts to events. Every line of etcd's has its year, and only capnslog's lack a zone."""

from collections.abc import Sequence
from datetime import tzinfo

import polars as pl

from bootlake.components.etcd.records import ZAP_SQL, records
from bootlake.components.json_lines import JsonReader
from bootlake.components.klog.date_evidence import WRAPPER_LAG_S, real_zone
from bootlake.components.neighbour import Neighbour
from bootlake.components.processes import ProcessParser
from bootlake.schema import INTEGER, TIME
from bootlake.wrappers.logs import Excerpt


class EtcdParser(ProcessParser):
    signs = {"has_zone": pl.col("epoch").is_not_null()}  # noqa: RUF012
    lack = "it has no record of etcd's"

    def __init__(self, component: Neighbour, zone: tzinfo | None) -> None:
        super().__init__(component)
        self._zone, self._zap_reader = zone, JsonReader(ZAP_SQL)

    def read(self, excerpts: Sequence[Excerpt]) -> pl.DataFrame:
        return records(excerpts, self._zap_reader)

    def date_evidence(self, records: pl.DataFrame) -> pl.DataFrame:
        zone = real_zone(pl.col("clock") - pl.col("wrapper_epoch"), WRAPPER_LAG_S)
        zones = records.select("segment", wrapper_zone=zone)
        return zones.group_by("segment").agg(pl.all().first(ignore_nulls=True))

    def placed(self, found: pl.DataFrame, logs: pl.DataFrame) -> pl.DataFrame:
        start = pl.col("first_clock").first(ignore_nulls=True).over("copy").cast(TIME)
        found = found.with_columns(start=start)
        told = [self._zone and self._zone.utcoffset(each) for each in found["start"]]
        offsets = {
            "log": pl.when(pl.col("has_zone").any().over("copy")).then(0),
            "wrapper": pl.col("wrapper_zone").first(ignore_nulls=True).over("log"),
            "option": pl.lit(pl.Series(told, dtype=pl.Duration)).dt.total_seconds(),
            "default": pl.lit(0),
        }
        sources = (pl.when(o.is_not_null()).then(pl.lit(name)) for name, o in offsets.items())
        return found.with_columns(
            component=pl.lit("etcd"),
            year=pl.col("start").dt.year().cast(INTEGER),
            year_from=pl.lit("log"),
            utc_offset_s=pl.coalesce(offsets.values()).cast(INTEGER),
            zone_from=pl.coalesce(sources),
        ).with_columns(clock_to_utc=-pl.col("utc_offset_s") * 1_000_000)
