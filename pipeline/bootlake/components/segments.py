"""A segment is a stretch of records of one log, file, pid and month, with no step back in time.

Runs and their dates are decided from one row for each segment. So the records of a log that is
too large for memory can wait on disk, and give the same result: its segments are merely cut in
more places."""

from collections.abc import Callable, Collection, Mapping, Sequence

import polars as pl

from bootlake.components.component import LINES
from bootlake.components.distinct import detached
from bootlake.schema import FLAG, INTEGER, TEXT, TIME, make_id
from bootlake.wrappers.families import Family
from bootlake.wrappers.logs import KLOG_HEADER

STEP_BACK_US = 10_000_000  # far more than records that race each other are out of order

clock, is_timed = pl.col("clock"), pl.col("clock").is_not_null()

# Over segments that have their run: the `seq` of the first record of each.
FIRST_SEQ = (pl.col("row_count").cum_sum() - pl.col("row_count") + 1).over("copy")
# Over records that have their segment's `first_seq` and `clock_to_utc`.
SEQ_AND_TS = (
    (pl.col("first_seq") + pl.col("place_in_segment")).alias("seq"),
    pl.coalesce("epoch", clock + pl.col("clock_to_utc")).cast(TIME).alias("ts"),
)


class Lookahead:
    """Runs a stage that looks one record back and `reach` ahead, on logs that come in parts."""

    def __init__(self, reach: int, stage: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        self._reach, self._stage = reach, stage
        self._waiting = pl.DataFrame()

    def ready(self, records: pl.DataFrame, unfinished: Collection[int]) -> pl.DataFrame:
        """The stage's result. The end of an unfinished log is kept for the next call."""
        frame = records.with_columns(is_done=False)
        if self._waiting.height:
            frame = pl.concat([self._waiting, frame]).sort("log", maintain_order=True)
        following = (pl.len() - 1 - pl.int_range(pl.len())).over("log")
        goes_on = pl.col("log").is_in(list(unfinished))
        if not unfinished:
            self._waiting = pl.DataFrame()
            return self._stage(frame).filter(~pl.col("is_done"))
        # One more record is kept, for the first that waits to look back at.
        self._waiting = detached(
            frame.with_columns(is_done=pl.col("is_done") | (following == self._reach)).filter(
                goes_on & (following <= self._reach)
            )
        )
        waits = goes_on & (following < self._reach)
        return self._stage(frame).filter(~pl.col("is_done") & ~waits)


def changes(value: pl.Expr) -> pl.Expr:
    return value.ne_missing(value.shift())


def last_before(column: str, within: str) -> pl.Expr:
    """The last value that is not NULL in the earlier rows of a group. Its rows are adjacent."""
    so_far = pl.col(column).forward_fill().over(within)
    return pl.when(~changes(pl.col(within))).then(so_far.shift())


def numbered(records: pl.DataFrame, first_number: int, also_at: pl.Expr) -> pl.DataFrame:
    """Add `segment`, and each record's `place_in_segment`, from 0."""
    opens = (
        changes(pl.col("log"))
        | changes(pl.col("file"))
        | changes(pl.col("month").forward_fill())
        | changes(pl.col("pid").forward_fill())
        | (clock - clock.forward_fill().shift() < -STEP_BACK_US).fill_null(False)
        | also_at
    )
    place = pl.int_range(pl.len())
    return records.with_columns(opens=opens).with_columns(
        segment=pl.col("opens").cum_sum().cast(pl.Int64) + (first_number - 1),
        place_in_segment=place - pl.when("opens").then(place).forward_fill(),
    )


def summarised(
    records: pl.DataFrame, first: Sequence[str], any_of: Mapping[str, pl.Expr]
) -> pl.DataFrame:
    """One row for each segment, with its `first` record's columns and whether `any_of` holds.

    `first_clock`, `last_clock`, `month` and `pid` are those of its timed records, and NULL if it
    has none; a pid that is not printed is 0. `tail_bytes` is the length of its last timed record
    and the lines after it. `hidden_count` counts the bare lines that have a header inside.
    """
    size = pl.col("message").str.len_bytes().fill_null(0).cast(pl.Int64)
    narrow = records.select(
        *("segment", "log", "file", "clock", "month", "message", "line_number"),
        **any_of,
        pid=pl.when(is_timed).then(pl.col("pid").fill_null(0)),
        is_hiding=pl.when(~is_timed).then("message").str.contains(KLOG_HEADER),
        bytes_to_end=size.cum_sum(),
        tail_start=pl.when(is_timed | pl.col("opens")).then(size.cum_sum() - size),
    )
    summary = narrow.group_by("segment").agg(
        pl.first("log", "file"),
        *map(pl.any, any_of),
        pl.col("pid", "month").first(ignore_nulls=True),
        row_count=pl.len().cast(pl.Int64),
        timed_count=clock.count().cast(pl.Int64),
        hidden_count=pl.sum("is_hiding").cast(pl.Int64),
        first_clock=clock.first(ignore_nulls=True),
        last_clock=clock.last(ignore_nulls=True),
        first_line=pl.min("line_number"),
        last_line=pl.max("line_number"),
        last_message=pl.last("message"),
        tail_bytes=pl.max("bytes_to_end") - pl.max("tail_start"),
    )
    firsts = records.select("segment", *first).filter(records["opens"])
    return detached(summary.join(firsts, "segment"))


def drained(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """What a parser has gathered of one batch. The list is left empty for the next."""
    whole = pl.concat(frames)
    frames.clear()
    return whole


def with_ids(copies: pl.DataFrame, letter: str) -> pl.DataFrame:
    """`copy` and `run_id`, which is the hash of each copy's `text`."""
    ids = pl.Series([make_id(letter, text) for text in copies["text"]], dtype=TEXT)
    return copies.select("copy", run_id=ids)


def copies(found: pl.DataFrame) -> pl.DataFrame:
    """`Found.runs`, from segments that have their run, its dates, and `is_start`."""
    last_timed = pl.when(pl.col("timed_count") > 0).then("segment").max().over("copy")
    return (
        found.with_columns(pl.when(pl.col("segment") >= last_timed).then("tail_bytes"))
        .group_by("copy", maintain_order=True)
        .agg(
            pl.first("family", "run_id", "flattened"),
            pl.first("year", "year_from", "utc_offset_s", "zone_from"),
            pl.col("first_clock").first(ignore_nulls=True),
            pl.sum("timed_count", "tail_bytes"),
            has_start=pl.any("is_start"),
        )
    )


def shares(found: pl.DataFrame) -> pl.DataFrame:
    """`Found.shares`."""
    return found.group_by("copy", "source_id", maintain_order=True).agg(
        *LINES,
        record_count=pl.sum("timed_count"),
        bare_count=pl.sum("row_count") - pl.sum("timed_count"),
    )


# What is known of logs from outside their text, as frames.

_LOG_COLUMNS = {
    "log": INTEGER,
    "program": TEXT,
    "host": TEXT,
    "in_journal": FLAG,
    "one_process": FLAG,
    "flattened": FLAG,
    "family": TEXT,
    "named": FLAG,
    "path": TEXT,
    "bundle_date": TIME,
    "printed_dates": pl.List(pl.Date),
    "build": TEXT,
    "sidecar_date": TIME,
    "build_ended_at": TIME,
    "modified_at": TIME,
}


def log_facts(families: Sequence[Family]) -> pl.DataFrame:
    """One row for each log."""
    rows = []
    for family in families:
        file = family.newest.file
        rows += [
            {
                "log": log.number,
                "program": log.program,
                "host": log.host or None,
                "in_journal": log.in_journal,
                "one_process": log.one_process,
                "flattened": log.flattened,
                "family": family.newest.source_id,
                "named": file.named,
                "path": file.path,
                "bundle_date": log.bundle_date,
                "printed_dates": log.printed_dates or None,
                "build": family.build.labels.get("build"),
                "sidecar_date": family.build.date,
                "build_ended_at": family.build.finished_at,
                "modified_at": file.modified_at,
            }
            for log in family.logs
        ]
    return pl.DataFrame(rows, _LOG_COLUMNS)


def file_ids(families: Sequence[Family]) -> pl.DataFrame:
    """One row for each `file` of each `family`, with its `source_id`."""
    rows = [
        (family.newest.source_id, place, source.source_id)
        for family in families
        for place, source in enumerate(family.sources)
    ]
    return pl.DataFrame(rows, {"family": TEXT, "file": INTEGER, "source_id": TEXT}, orient="row")
