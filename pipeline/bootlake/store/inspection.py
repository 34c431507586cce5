"""What a store holds, and whether it is sound."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from bootlake.errors import DamageError, StoreError, cause
from bootlake.schema import (
    ALL_TABLES,
    ALLOCATIONS,
    BUILDS,
    CLUSTERS,
    COMPONENT_LOGS,
    COPIES,
    ENDPOINTS,
    EVENTS,
    FAILURES,
    FORMER_COPIES,
    MILESTONES,
    PODS,
    PUBLIC_TABLES,
    PULLS,
    RUN_MILESTONES,
    RUNS,
    SOURCES,
    STEPS,
    TRACE_STEPS,
    TRACES,
    WAITS,
    Table,
    tables_of_format,
)
from bootlake.store import parts
from bootlake.store.manifest import Manifest, Part

Fault = tuple[Path, str]
STRAY = "not in the manifest, though a glob would read it"


def info(manifest: Manifest) -> pl.DataFrame:
    """One row for each table."""
    return pl.DataFrame(
        [
            {
                "table": table.name,
                "row_count": sum(part.rows for part in manifest.of(table)),
                "file_count": len(manifest.of(table)),
                "bytes": sum(part.bytes for part in manifest.of(table)),
                "parser_version": min(
                    (p.parser_version for p in manifest.of(table) if p.parser_version is not None),
                    default=None,
                ),
                "format_version": manifest.format_version,
                "generation": manifest.generation,
            }
            for table in PUBLIC_TABLES
            if table.since_format <= manifest.format_version
        ],
        schema_overrides={"parser_version": pl.Int64},
    )


def verify(tree: Path, manifest: Manifest) -> None:
    """Raise a `DamageError` that names each damaged file."""
    if faults := list(_file_faults(tree, manifest)) or list(row_faults(tree, manifest)):
        lines = "".join(f"\n  {path}: {fault}" for path, fault in faults)
        raise DamageError(f"the store is damaged:{lines}")


def _file_faults(tree: Path, manifest: Manifest) -> Iterator[Fault]:
    listed = {tree / part.path for part in manifest.parts}
    for table in tables_of_format(manifest.format_version):
        schema = table.schema_of_format(manifest.format_version)
        for stray in sorted(set((tree / table.name).glob("*.parquet")) - listed):
            yield stray, STRAY
        for part in manifest.of(table):
            path = tree / part.path
            if fault := parts.fault_of(path, part) or _misfit(path, part, schema):
                yield path, fault


def _misfit(path: Path, part: Part, schema: pl.Schema) -> str | None:
    try:
        if parts.scan([path]).collect_schema() != schema:
            return "its columns are not the table's"
        if parts.row_count(path) != part.rows:
            return "its row count differs from the manifest's"
    except (OSError, StoreError, pl.exceptions.PolarsError) as error:
        return cause(error.__cause__ or error)
    return None


def row_faults(tree: Path, manifest: Manifest) -> Iterator[Fault]:
    """What is wrong with keys, references and dates, in parts that can all be read."""

    def with_rows(table: Table) -> list[Part]:
        return [part for part in manifest.of(table) if part.rows]

    def scan(table: Table) -> pl.LazyFrame:
        paths = [tree / part.path for part in with_rows(table)]
        return parts.scan(paths, table) if paths else table.frame().lazy()

    def any_in(rows: pl.LazyFrame) -> bool:
        return not rows.head(1).collect(engine="streaming").is_empty()

    # Whole runs lie in one part, so keys are checked part by part, and then their first column.
    for table in ALL_TABLES:
        seen = pl.Series(dtype=pl.String)
        for part in with_rows(table):
            path = tree / part.path
            keys = parts.scan([path], table).select(table.key).collect()
            leading = keys.to_series().unique()
            if keys.is_duplicated().any() or leading.is_in(seen.implode()).any():
                yield path, f"a key ({', '.join(table.key)}) is there twice"
            seen = pl.concat([seen, leading])
            if table.owner:
                runs = scan(table.owner).filter(pl.col(table.key[0]).is_in(leading.implode()))
                dates = runs.select(pl.col("started_at").dt.date().unique()).collect().to_series()
                if not all(part.may_hold([each]) for each in dates.drop_nulls()):
                    yield path, "its dates in the manifest are not those of its runs"

    traces = scan(EVENTS).filter(pl.col("kind").is_in(["trace", "ip_allocated"]))
    counted = scan(EVENTS).group_by("run_id").agg(event_count=pl.len().cast(pl.Int64))
    of_logs = [table for table in ALL_TABLES if table.owner is COMPONENT_LOGS]
    in_logs = pl.concat([scan(table).select("log_id") for table in of_logs])
    counted_in_logs = pl.concat(
        [
            in_logs.group_by("log_id").agg(event_count=pl.len().cast(pl.Int64)),
            scan(COMPONENT_LOGS).filter(event_count=0).select("log_id", "event_count"),
        ]
    )
    copies = COPIES if manifest.of(COPIES) else FORMER_COPIES
    references = [
        (EVENTS, ["run_id"], scan(RUNS), "has events of no run"),
        (EVENTS, ["source_id"], scan(SOURCES), "has events of no source"),
        (RUNS, ["run_id", "event_count"], counted, "has a run whose events are not all there"),
        (RUNS, ["run_id"], scan(copies), f"has a run that {copies.name} lacks"),
        *(
            (table, ["run_id", "seq"], traces, "has rows of no event")
            for table in (TRACES, TRACE_STEPS, ALLOCATIONS)
        ),
        *(
            (table, ["run_id"], scan(RUNS), "has rows of no run")
            for table in (RUN_MILESTONES, FAILURES, ENDPOINTS, MILESTONES)
        ),
        (RUNS, ["build_id"], scan(BUILDS), "has runs of no build"),
        *(
            (table, ["cluster_id"], scan(CLUSTERS), "has rows of no cluster")
            for table in (RUNS, MILESTONES, COMPONENT_LOGS, STEPS, PODS, PULLS, WAITS)
        ),
        (CLUSTERS, ["cluster_id"], scan(RUNS), "has a cluster with no run"),
        (TRACE_STEPS, ["run_id", "seq"], scan(TRACES), "has steps of no trace"),
        (COMPONENT_LOGS, ["log_id", "event_count"], counted_in_logs, "has a log that is not whole"),
        *(
            (table, [key], scan(parent), f"has rows of no {key.removesuffix('_id')}")
            for table in (*of_logs, STEPS, PODS, PULLS)
            for key, parent in (("log_id", COMPONENT_LOGS), ("source_id", SOURCES))
        ),
    ]
    for table, key, parent, fault in (each for each in references if with_rows(each[0])):
        known = parent.select(key).collect(engine="streaming").lazy()
        for path in (tree / part.path for part in with_rows(table)):
            own = parts.scan([path], table).select(key).unique().drop_nulls()
            if any_in(own.join(known, key, "anti")):
                yield path, fault
