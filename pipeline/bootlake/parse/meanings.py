"""What a message says: its kind, subject, template and attributes."""

import polars as pl

from bootlake.parse.pairs import attributes
from bootlake.parse.rules import RULES
from bootlake.parse.templates import templates

_KIND_OF_PHRASE = {
    phrase.replace("^", "\0"): rule.kind for rule in RULES for phrase in rule.phrases
}
_SEARCHED_CHARS = 400
# Flattening glues a bare `panic:` line to the record before it.
_GLUED_PANIC = r"[^a] (?:panic|fatal error): .* goroutine [0-9]+ \[running\]: "


def meanings(messages: pl.Series) -> pl.DataFrame:
    """`kind`, `subject`, `template`, `attrs`, and `topic`: a hash of the first two."""
    text, kind = pl.col("text"), pl.col("kind")
    frame = pl.DataFrame({"text": messages, "attrs": attributes(messages)})
    # From 1.31 many errors are wrapped. Unwrapped, they keep their kind and template.
    wrapped = pl.when(text.str.starts_with('"Unhandled Error" ')).then(
        pl.col("attrs").map.get("err")
    )
    frame = frame.with_columns(text=pl.coalesce(wrapped, text))
    is_trace = text.str.starts_with("Trace[")
    start = "\0" + pl.when(is_trace).then(pl.lit("Trace[")).otherwise(text).str.strip_prefix('"')
    phrase = start.str.head(_SEARCHED_CHARS).str.extract_many(list(_KIND_OF_PHRASE), leftmost=True)
    frame = frame.with_columns(
        kind=phrase.list.first().replace_strict(_KIND_OF_PHRASE, default="other")
    )
    frame = _with_subjects(frame)
    prose = pl.when(kind != "trace").then(text)
    glued = (kind != "panic_recovered") & prose.str.contains(_GLUED_PANIC)
    name = pl.when(kind.str.starts_with("webhook_")).then("subject")
    frame = frame.with_columns(
        kind=pl.when(glued).then(pl.lit("panic")).otherwise(kind), text=prose, name=name
    )
    return frame.select(
        "kind",
        "subject",
        template=pl.coalesce(
            templates(frame["text"], frame["name"]), pl.format('Trace "{}"', "subject")
        ),
        attrs="attrs",
        topic=pl.struct("kind", "subject").hash(),
    )


def _with_subjects(frame: pl.DataFrame) -> pl.DataFrame:
    """A message that does not fit its rule's pattern is `other` after all."""
    present = set(frame["kind"].unique())
    patterns = {rule.kind: rule.pattern for rule in RULES if rule.pattern and rule.kind in present}
    texts = [(pl.when(pl.col("kind") == kind).then("text"), p) for kind, p in patterns.items()]
    fits = pl.coalesce(*(text.str.contains(pattern) for text, pattern in texts), True)
    subjects = (text.str.extract(pattern) for text, pattern in texts)
    return frame.with_columns(
        kind=pl.when(fits).then("kind").otherwise(pl.lit("other")),
        subject=pl.coalesce(*subjects, pl.lit(None, pl.String)),
    )
