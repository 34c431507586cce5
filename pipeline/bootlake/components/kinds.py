"""Rules that give the messages of etcd and the controllers their `kind` and `subject`."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl


class Kind(NamedTuple):
    """A message is of the first kind whose pattern it holds. Its group, if any, is the subject."""

    kind: str
    meaning: str
    pattern: str
    samples: dict[str, str | None]  # messages, with their subjects


def kinds_and_subjects(messages: pl.Series, kinds: Sequence[Kind]) -> pl.DataFrame:
    text, kind = pl.col("text"), pl.col("kind")
    fitting = (pl.when(text.str.contains(each.pattern)).then(pl.lit(each.kind)) for each in kinds)
    subjects = (pl.when(kind == each.kind).then(text).str.extract(each.pattern) for each in kinds)
    frame = messages.to_frame("text").with_columns(kind=pl.coalesce(*fitting, pl.lit("other")))
    return frame.select(kind, subject=pl.coalesce(subjects))
