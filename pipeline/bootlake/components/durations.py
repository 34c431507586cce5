"""Durations as Go prints them: `850ns`, `12.5µs`, `1.16s`, `1h0m1s`. All else is NULL."""

import polars as pl

_NS = {"ns": 1.0, "us": 1e3, "µs": 1e3, "μs": 1e3, "\ufffds": 1e3, "ms": 1e6, "s": 1e9}


def nanoseconds(duration: pl.Expr) -> pl.Expr:
    parts = duration.str.extract_groups(
        r"^(?<sign>-)?(?:(?<h>[0-9]+)h)?(?:(?<m>[0-9]+)m)?(?<number>[0-9.]+)(?<unit>[^0-9.]?s)$"
    )

    def number(name: str) -> pl.Expr:
        return pl.field(name).cast(pl.Float64, strict=False)

    total = (
        number("h").fill_null(0) * 3600e9
        + number("m").fill_null(0) * 60e9
        + number("number")
        * pl.field("unit").replace_strict(_NS, default=None, return_dtype=pl.Float64)
    ) * pl.when(pl.field("sign").is_null()).then(1).otherwise(-1)
    total = pl.when(total.abs() < 1e17).then(total.round()).cast(pl.Int64, strict=False)
    return parts.struct.with_fields(ns=total).struct.field("ns")


def milliseconds(duration: pl.Expr) -> pl.Expr:
    return (nanoseconds(duration) / 1e6).round(6)
