"""What a message says: its kind, subject, template and attributes."""

import polars as pl

from bootlake.parse.distinct import spread
from bootlake.parse.pairs import attributes
from bootlake.parse.rules import KINDS, RULES
from bootlake.parse.templates import templates

_KIND_OF_PHRASE = {
    phrase.replace("^", "\0"): rule.kind for rule in RULES for phrase in rule.phrases
}
_PATTERN_OF_KIND = {"other": None} | {rule.kind: rule.pattern for rule in RULES}
_SEARCHED_CHARS = 400
# Flattening glues a bare `panic:` line to the record before it.
_GLUED_PANIC = r"[^a] (?:panic|fatal error): .* goroutine [0-9]+ \[running\]: "

text, kind = pl.col("text"), pl.col("kind")


def meanings(messages: pl.Series) -> pl.DataFrame:
    """`kind`, `subject`, `template`, `attrs`, and `topic`: a hash of the first two."""
    frame = pl.DataFrame({"text": messages, "attrs": attributes(messages)}).with_row_index()
    # From 1.31 many errors are wrapped. Unwrapped, they keep their kind and template.
    wrapped = pl.when(text.str.starts_with('"Unhandled Error" ')).then(
        pl.col("attrs").map.get("err")
    )
    frame = frame.with_columns(text=pl.coalesce(wrapped, text))
    start = pl.when(text.str.starts_with("Trace[")).then(pl.lit("Trace[")).otherwise(text)
    start = "\0" + start.str.strip_prefix('"').str.head(_SEARCHED_CHARS)
    phrase = start.str.extract_many(list(_KIND_OF_PHRASE), leftmost=True).list.first()
    frame = frame.with_columns(kind=phrase.replace_strict(_KIND_OF_PHRASE, default="other"))
    frame = _with_subjects(frame)

    prose = frame.filter(kind != "trace")
    names = prose.select(pl.when(kind.str.starts_with("webhook_")).then("subject")).to_series()
    glued = prose["text"].str.contains(_GLUED_PANIC) & (prose["kind"] != "panic_recovered")
    frame = frame.with_columns(
        kind=frame["kind"].scatter(prose["index"].filter(glued), "panic"),
        template=spread(templates(prose["text"], names), prose["index"], frame.height),
    )
    return frame.select(
        kind.cast(pl.Enum(KINDS)),
        "subject",
        template=pl.coalesce("template", pl.format('Trace "{}"', "subject")),
        attrs="attrs",
        topic=pl.struct("kind", "subject").hash(),
    )


def _with_subjects(frame: pl.DataFrame) -> pl.DataFrame:
    """A message that does not fit its rule's pattern is `other` after all."""
    groups = frame.select("index", "text", "kind").partition_by("kind", as_dict=True)
    found = [
        group.lazy().select("index", fits=text.str.contains(p), subject=text.str.extract(p))
        for (name,), group in groups.items()
        if (p := _PATTERN_OF_KIND[name])
    ]
    if not found:
        return frame.with_columns(subject=pl.lit(None, pl.String))
    tried = pl.concat(found).collect(engine="in-memory")
    return frame.with_columns(
        kind=frame["kind"].scatter(tried["index"].filter(~tried["fits"]), "other"),
        subject=spread(tried["subject"], tried["index"], frame.height),
    )
