"""Where each line of a batch of excerpts has come from."""

from collections.abc import Sequence

import polars as pl

from bootlake.wrappers.logs import Excerpt

OPENS_EXCERPT = pl.col("excerpt").ne_missing(pl.col("excerpt").shift())


def located(frame: pl.DataFrame, excerpts: Sequence[Excerpt]) -> pl.DataFrame:
    """To rows of `excerpt` and `line`, add `log`, `file`, `line_number` and `wrapper_epoch`."""
    line = pl.col("line")  # counted through all excerpts
    ends = (frame.filter(OPENS_EXCERPT.shift(-1, fill_value=True))["line"] + 1).to_list()
    spans = list(zip(excerpts, [0, *ends], ends, strict=False))
    positions = pl.DataFrame(
        [
            (start + position.line, excerpt.log.number, position.file, position.line_number)
            for excerpt, start, end in spans
            for position in excerpt.positions
            if start + position.line < end
        ],
        dict.fromkeys(("from_line", "log", "file", "line_number"), pl.Int64),
        orient="row",
    )
    times = {
        start + time.line: time.epoch_us
        for excerpt, start, _ in spans
        for time in excerpt.wrapper_times
    }
    opens_line = pl.when(line.ne_missing(line.shift())).then(line)
    return (
        frame.join_asof(positions, left_on="line", right_on="from_line")
        .with_columns(
            line_number=pl.col("line_number") + line - pl.col("from_line"),
            wrapper_epoch=opens_line.replace_strict(times, default=None, return_dtype=pl.Int64),
        )
        .drop("from_line")
    )
