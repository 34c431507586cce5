"""A log that was appended to with `kubectl logs --since` has some of its records twice."""

import polars as pl

from bootlake.components.apiserver.rules import FAILED_CALL_KINDS, TALLIED_KINDS
from bootlake.components.firsts import Firsts, first_alike
from bootlake.components.klog.distinct import detached

_CLOCK_BITS = 45

kind, place = pl.col("kind"), pl.col("place")


def suspects(records: pl.DataFrame) -> pl.DataFrame:
    """The records of a frame whose time and message are another's too."""
    moment = pl.col("moment")
    narrow = records.select(
        "segment", "kind", "message", moment=pl.col("log") * (1 << _CLOCK_BITS) + pl.col("clock")
    ).with_row_index("place")
    late = narrow.select(moment.filter(moment <= moment.cum_max().forward_fill().shift()))
    alike = narrow.filter(moment.is_in(late.to_series().implode()))
    first_line = pl.col("message").str.extract("^.*", 0)
    keyed = alike.select("segment", "place", "kind", key=pl.struct(moment, first_line).hash())
    return detached(keyed.filter(pl.col("key").is_duplicated()))


def counts(segments: pl.DataFrame, suspects: pl.DataFrame) -> pl.DataFrame:
    """`family` and `repeat_count`. Requests that race can log the same, but next to each other."""
    distance = place.cast(pl.Int64).diff().over("copy", "key")
    return (
        suspects.join(
            segments.select("segment", "copy", "family"), "segment", maintain_order="left"
        )
        .filter((distance > 1) | (distance.is_not_null() & (kind == "trace")))
        .group_by("family")
        .agg(repeat_count=pl.len(), is_tallied=kind.is_in(TALLIED_KINDS).any())
        .filter((pl.col("repeat_count") > 1) | pl.col("is_tallied"))
    )


class Tallied:
    """Finds, in successive frames of events, those that tables must not count again."""

    def __init__(self) -> None:
        self._firsts = Firsts()

    def is_repeat(self, events: pl.DataFrame) -> pl.Series:
        """Of two traces the longer counts: the first can be cut where the log was appended to."""
        is_twin = pl.col("seq").diff().eq_missing(1) & pl.col("ts").eq_missing(pl.col("ts").shift())
        own = (
            events.select("run_id", "seq", "ts", "kind", "message")
            .with_row_index("place")
            .filter(kind.is_in(TALLIED_KINDS))
            .filter(~(kind.is_in(FAILED_CALL_KINDS) & is_twin))
        )
        is_repeat = pl.repeat(False, events.height, eager=True)
        is_repeat.scatter(own["place"], ~self._firsts.of(own.select("run_id", "ts", "message")))
        alike = own.filter(pl.struct("run_id", "ts").is_duplicated())
        if alike.height:
            alike = alike.sort(
                pl.col("message").str.len_bytes(), descending=True, maintain_order=True
            )
            is_repeat.scatter(
                alike.filter(place != first_alike(place, "run_id", "ts"))["place"], True
            )
        return is_repeat
