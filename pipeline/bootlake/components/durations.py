"""Durations as Go prints them: `1m2.5s`, `795ms`, `56.093µs`."""

import polars as pl

_PARTS = r"^(?:(?<h>[0-9]+)h)?(?:(?<m>[0-9]+)m)?(?<number>[0-9]+(?:\.[0-9]+)?)(?<unit>[^0-9.]?s)$"
_MS_OF_UNIT = {"s": 1e3, "ms": 1.0, "ns": 1e-6}  # any other letter is a µ, however it was saved


def milliseconds(duration: pl.Expr) -> pl.Expr:
    """NULL for anything else."""
    parts = duration.str.extract_groups(_PARTS).struct
    hours, minutes = (parts[name].cast(pl.Float64).fill_null(0) for name in "hm")
    unit = parts["unit"].replace_strict(_MS_OF_UNIT, default=1e-3, return_dtype=pl.Float64)
    return ((hours * 60 + minutes) * 60_000 + parts["number"].cast(pl.Float64) * unit).round(6)
