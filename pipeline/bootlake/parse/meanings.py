"""What a message says: its kind, subject, template and attributes."""

import polars as pl

from bootlake.parse.distinct import spread
from bootlake.parse.pairs import attributes
from bootlake.parse.rules import KINDS, RULES
from bootlake.parse.templates import templates

_KIND_OF_PHRASE = {
    phrase.replace("^", "\0"): rule.kind for rule in RULES for phrase in rule.phrases
}
(_TRACE_START,) = (phrase[1:] for phrase, kind in _KIND_OF_PHRASE.items() if kind == "trace")
_PATTERN_OF_KIND = {"other": None} | {rule.kind: rule.pattern for rule in RULES}
_KIND = pl.Enum(KINDS)
_WEBHOOK_KINDS = [name for name in KINDS if name.startswith("webhook_")]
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
    is_trace = text.str.starts_with(_TRACE_START)
    start = "\0" + pl.when(~is_trace).then(text).str.strip_prefix('"').str.head(_SEARCHED_CHARS)
    phrase = start.str.extract_many(list(_KIND_OF_PHRASE), leftmost=True).list.first()
    by_phrase = phrase.replace_strict(_KIND_OF_PHRASE, default="other", return_dtype=_KIND)
    frame = frame.with_columns(
        kind=pl.when(is_trace).then(pl.lit("trace", _KIND)).otherwise(by_phrase)
    )
    frame = _with_subjects(frame)

    prose = frame["index", "text", "kind", "subject"].filter(kind != "trace")
    prose = prose.with_columns(
        name=pl.when(kind.is_in(_WEBHOOK_KINDS)).then("subject"),
        glued=text.str.contains(_GLUED_PANIC) & (kind != "panic_recovered"),
    )
    frame = frame.with_columns(
        kind=frame["kind"].scatter(prose["index"].filter(prose["glued"]), "panic"),
        template=spread(templates(prose["text"], prose["name"]), prose["index"], frame.height),
    )
    return frame.select(
        "kind",
        "subject",
        template=pl.coalesce("template", pl.format('Trace "{}"', "subject")),
        attrs="attrs",
        topic=pl.struct(kind.to_physical(), "subject").hash(),
    )


def _with_subjects(frame: pl.DataFrame) -> pl.DataFrame:
    """A message that does not fit its rule's pattern is `other` after all."""
    groups = frame["index", "text", "kind"].partition_by("kind", as_dict=True)
    subject = pl.col("subject")
    found = [
        group.lazy()
        .with_columns(subject=text.str.extract(pattern))
        .select(
            "index", subject, misfit=~pl.when(subject.is_null()).then(text).str.contains(pattern)
        )
        for (name,), group in groups.items()
        if (pattern := _PATTERN_OF_KIND[name])
    ]
    if not found:
        return frame.with_columns(subject=pl.lit(None, pl.String))
    tried = pl.concat(found).collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())
    return frame.with_columns(
        kind=frame["kind"].scatter(tried["index"].filter(tried["misfit"]), "other"),
        subject=spread(tried["subject"], tried["index"], frame.height),
    )
