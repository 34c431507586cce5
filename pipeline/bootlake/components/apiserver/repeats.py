"""A log that was appended to with `kubectl logs --since` has some of its records twice."""

import polars as pl

from bootlake.components.apiserver.rules import FAILED_CALL_KINDS, TALLIED_KINDS
from bootlake.components.distinct import detached

_CLOCK_BITS = 45
# Requests that race can log the same in one microsecond. Neither is then this far behind the log.
_RACE_US = 100_000
_REMEMBERED_EVENTS = 1000

kind, place, moment = pl.col("kind"), pl.col("place"), pl.col("moment")
_NEVER_TWICE = kind.is_in(TALLIED_KINDS) & ~kind.is_in(FAILED_CALL_KINDS)


def suspects(records: pl.DataFrame) -> pl.DataFrame:
    """The records of a frame whose time and first line are another's too."""
    narrow = records.select(
        "segment", "kind", "message", moment=pl.col("log") * (1 << _CLOCK_BITS) + pl.col("clock")
    )
    behind = narrow.select(moment.cum_max().forward_fill().shift() - moment).to_series()
    late = narrow["moment"].filter(behind >= 0)
    alike = narrow.with_columns(behind=behind).filter(moment.is_in(late.implode()))
    key = pl.struct(moment, pl.col("message").str.extract("^.*", 0)).hash()
    keyed = alike.select("segment", is_sure=_NEVER_TWICE | (pl.col("behind") > _RACE_US), key=key)
    return detached(keyed.filter(pl.col("key").is_duplicated()))


def counts(segments: pl.DataFrame, suspects: pl.DataFrame) -> pl.DataFrame:
    """`family` and `repeat_count`, of those in which some record surely repeats another."""
    return (
        suspects.join(segments["segment", "copy", "family"], "segment", maintain_order="left")
        .filter(~pl.struct("copy", "key").is_first_distinct())
        .group_by("family")
        .agg(pl.any("is_sure"), repeat_count=pl.len())
        .filter("is_sure")
    )


class Tallied:
    """Finds, in successive frames of events, those that tables must not count again."""

    def __init__(self) -> None:
        self._firsts = Firsts()
        self._times_before: list[pl.DataFrame] = []  # of the last events of the earlier frames

    def repeats(self, events: pl.DataFrame) -> pl.Series:
        """Their places. Of two traces the longer counts: the first can be cut off."""
        own = events.select("run_id", "ts", "kind", "message").with_row_index("place")
        own = own.filter(kind.is_in(TALLIED_KINDS))
        found = own.filter(~self._firsts.of(own["run_id", "ts", "message"]))
        alike = own.filter(pl.struct("run_id", "ts").is_duplicated(), kind == "trace")
        if alike.height:
            length = pl.col("message").str.len_bytes()
            alike = alike.sort(length, descending=True, maintain_order=True)
            found = pl.concat([found, alike.filter(place != first_alike(place, "run_id", "ts"))])
        times = pl.concat([*self._times_before, events["run_id", "ts"]])
        self._times_before = [detached(times.tail(_REMEMBERED_EVENTS))]
        if not found.height:
            return found["place"]
        times = times.with_columns(place=pl.int_range(pl.len()) - (times.height - events.height))
        behind = pl.col("ts").cum_max().over("run_id") - pl.col("ts")
        late = times.filter(pl.col("run_id").is_in(found["run_id"].implode())).filter(
            behind.dt.total_microseconds() > _RACE_US, place >= 0
        )
        is_late = place.is_in(late["place"].cast(pl.UInt32).implode())
        return found.filter(_NEVER_TWICE | is_late)["place"]


# Tell the first of equal rows of a run from the later ones.

_HEAD_CHARS = len("Trace[1234567890]:")
_TEXT = pl.col("message").str.replace_all(r"\s+", " ")  # a copy can be flattened


def first_alike(column: pl.Expr, *same: str) -> pl.Expr:
    """Over events from the longest on: `column` of the first that has this one's text, or more.

    A log can be cut inside a trace, and go on with the whole of it.
    """
    head = pl.col("message").str.head(_HEAD_CHARS)
    longest = _TEXT.first().over(*same, head)
    whole = pl.when(longest.str.starts_with(_TEXT)).then(longest).otherwise(_TEXT)
    return column.first().over(*same, whole)


class Firsts:
    """For successive frames. Each leaves the ids of its runs, and a hash of each new row."""

    def __init__(self) -> None:
        self._seen: list[tuple[set[str], pl.Series]] = []

    def of(self, rows: pl.DataFrame) -> pl.Series:
        run_ids = set(rows["run_id"].rle().struct["value"].unique())
        keys = rows.hash_rows()
        is_first = keys.is_first_distinct()
        if earlier := [seen for runs, seen in self._seen if runs & run_ids]:
            is_first &= ~keys.is_in(pl.concat(earlier).implode())
        self._seen.append((run_ids, keys.filter(is_first)))
        return is_first
