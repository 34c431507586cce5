"""The `allocations` table."""

import polars as pl

from bootlake.schema import ALLOCATIONS


def allocations(events: pl.DataFrame) -> pl.DataFrame:
    """One row per address; a dual-stack Service gives two."""
    # `{"IPv4":"a","IPv6":"b"}` or, up to 1.27, `map[IPv4:a IPv6:b]`. An address needs the mark
    # after it, or a log cut in mid-address would give a wrong one.
    entries = pl.col("message").str.extract_all(r'IPv[46]"?:"?[0-9a-fA-F.:]+[" \]]')
    service, entry = pl.col("subject").str.splitn("/", 2), pl.col("entry")
    return (
        events.select("run_id", "seq", "ts", "kind", "subject", "message")
        .filter(pl.col("kind") == "ip_allocated")
        .with_columns(entry=entries, namespace=service.struct[0], service=service.struct[1])
        .explode("entry")
        .with_columns(
            family=entry.str.head(4),
            ip=entry.str.slice(4).str.strip_prefix('"').str.slice(1).str.strip_chars('" ]'),
        )
        .filter(pl.struct("run_id", "seq", "family").is_first_distinct())
        .pipe(ALLOCATIONS.conform)
    )
