"""Tell the first of equal rows of a run from the later ones."""

import polars as pl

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
