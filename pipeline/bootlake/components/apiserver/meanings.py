"""What a message says: its kind, subject, template and attributes."""

import polars as pl

from bootlake.components.apiserver.rules import KINDS, RULES
from bootlake.components.klog.distinct import spread
from bootlake.components.klog.pairs import attributes
from bootlake.components.klog.templates import templates

_START = "\0"  # is put before each message, so that a literal search can be tied to its start
_KIND_OF_PHRASE = {
    phrase.replace("^", _START): rule.kind for rule in RULES for phrase in rule.phrases
}
_PATTERN_OF_KIND = {"other": None} | {rule.kind: rule.pattern for rule in RULES}
_KIND = pl.Enum(KINDS)
_BARE_SEVERITIES = {"other": "info"} | {rule.kind: rule.bare_severity for rule in RULES}
_NAMING_KINDS = [rule.kind for rule in RULES if rule.subject_in_template]
_SEARCHED_CHARS = 400
# Flattening glues a bare `panic:` line to the record before it.
_GLUED_PANIC = r"[^a] (?:panic|fatal error): .* goroutine [0-9]+ \[running\]: "

text, kind = pl.col("text"), pl.col("kind")


def meanings(messages: pl.Series) -> pl.DataFrame:
    """`kind`, `subject`, `template`, `attrs` and `bare_severity`."""
    frame = pl.DataFrame({"text": messages, "attrs": attributes(messages)}).with_row_index()
    # From 1.31 many errors are wrapped. Unwrapped, they keep their kind and template.
    wrapped = pl.when(text.str.starts_with('"Unhandled Error" ')).then(
        pl.col("attrs").map.get("err")
    )
    frame = frame.with_columns(text=pl.coalesce(wrapped, text))
    start = _START + text.str.strip_prefix('"').str.head(_SEARCHED_CHARS)
    phrase = start.str.extract_many(list(_KIND_OF_PHRASE), leftmost=True).list.first()
    frame = frame.with_columns(
        kind=phrase.replace_strict(_KIND_OF_PHRASE, default="other", return_dtype=_KIND)
    )
    frame = _with_subjects(frame)

    prose = frame["index", "text", "kind", "subject"].filter(kind != "trace")
    prose = prose.with_columns(
        name=pl.when(kind.is_in(_NAMING_KINDS)).then("subject"),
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
        bare_severity=kind.replace_strict(_BARE_SEVERITIES, return_dtype=pl.String),
    )


def _with_subjects(frame: pl.DataFrame) -> pl.DataFrame:
    """A message that does not fit its rule's pattern is `other` after all."""
    subject = pl.col("subject")
    groups = frame["index", "text", "kind"].partition_by("kind", as_dict=True)
    found = [
        group.with_columns(subject=text.str.extract(pattern)).select(
            "index", subject, fits=pl.when(subject.is_null()).then(text).str.contains(pattern)
        )
        for (name,), group in groups.items()
        if (pattern := _PATTERN_OF_KIND[name])
    ]
    if not found:
        return frame.with_columns(subject=pl.lit(None, pl.String))
    tried = pl.concat(found)
    return frame.with_columns(
        kind=frame["kind"].scatter(tried["index"].filter(~tried["fits"]), "other"),
        subject=spread(tried["subject"], tried["index"], frame.height),
    )
