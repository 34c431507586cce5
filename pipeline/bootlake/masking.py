"""Mask the secrets in log text that is passed on. The store and `cat` keep every character."""

import re

import polars as pl

MASK = "***"
_SECRET_NAME = r"token|secret|passw(?:or)?d|pwd|credentials?|(?:api|access|private|secret)[_-]?key"
# A template has `<n>` where a part of the secret was, and a quoted message can have `\"`.
_VALUE = r"""(?:[^\s"'\\&]|\\(?!["n]))+"""
# In each pattern the last group is the secret.
_SECRETS = (
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(.+?(?=-----END|\Z))",
    # People do not escape a `/` or `@` in a password, and a quoted message can be cut inside one.
    r"""(://[^\s/:@"'\[]{0,200}:(?!(?:\d+|<n>|<id>)[/?#]))([^\s"']{1,300}(?=@)|[^\s"'/]+(?=\.\.\.))""",
    r"""(://)([^\s/:@"']{16,300}(?=@))""",
    # The arguments of `exec` are in its query string.
    r"((?:[?&]|\\u0026|&amp;)[\w.%-]{0,60}"
    rf"(?:command|key|auth|sig|signature|code|session|pass|{_SECRET_NAME})=)({_VALUE})",
    r"((?:authorization|cookie)\\?\"?[:=] ?\[?\\?\"?(?:bearer|basic|token|digest) )" f"({_VALUE})",
    r"(cookie\\?\"?[:=] ?)([^\"\n]*=[^\"\n]+)",
    r"(\bbearer )((?=\S{0,200}[\d<_])" f"{_VALUE}|[a-z.-]{{20,}})",
    rf"((?:{_SECRET_NAME})\\?[\"']?(?:=|: ?| = )\[?\\?[\"'])((?:[^\"'\\\n]|\\(?![\"']))+)",
    rf"((?:{_SECRET_NAME})=|passw(?:or)?d: |-(?:api-?key|token): ?|--(?:password|token) )"
    f"({_VALUE})",
    # After a colon it is more often prose, as in "cannot get secret: not found".
    rf"((?:{_SECRET_NAME}|authorization): )((?=[\w+/=.<>-]{{0,200}}[\d<])[\w+/=.<>-]{{8,}})",
    # These are known by their looks: JWTs, and the tokens of GitHub, GitLab, Slack, AWS, kubeadm.
    r"(\b)(eyJ[\w<>-]{8,2000}\.[\w.<>-]+|(?:gh[pousr]_|github_pat_|glpat-|xox[abps]-)[\w<>-]{8,}"
    r"|(?-i:A[KS]IA[0-9A-Z]{16}\b|(?<![./-])[a-z0-9]{6}\.(?=[a-z]*\d)[a-z0-9]{16}\b(?![./-])))",
    rf"(hooks\.slack\.com/services/|/api/webhooks/|\.webhook\.office\.com/)({_VALUE})",
)
_PATTERNS = [re.compile(each, re.IGNORECASE | re.DOTALL) for each in _SECRETS]
# What none of them can do without. It spares Python nearly all texts.
_SUSPECT = (
    rf"(?i)://[^ /]*[:@]|\?[^ ]*=|&[^ ]*=|{_SECRET_NAME}|authorization|cookie|bearer |private key"
    r"|eyJ|gh[pousr]_|github_pat_|glpat-|xox.-|A[KS]IA|\.[a-z0-9]{16}|slack\.com|webhooks/|office\.com"
)
# These name what rows are joined by, and hold no log text.
_KEYS = re.compile(r"\w+_id|id|cohort|job|period|\w*milestone")


def masked(text: str) -> str:
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def masked_rows(rows: pl.DataFrame) -> pl.DataFrame:
    columns = [each if _KEYS.fullmatch(each.name) else _masked_column(each) for each in rows]
    return pl.DataFrame(columns) if columns else rows


def _masked_column(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        texts = column.alias("")  # polars takes a name such as `^a$` for a pattern
        suspects = texts.filter(texts.str.contains(_SUSPECT)).unique()
        changes = {text: safe for text in suspects if (safe := masked(text)) != text}
        return texts.replace(changes).alias(column.name) if changes else column
    if column.dtype.is_nested() and "String" in str(column.dtype) and _has_suspect(column):
        return pl.Series(column.name, list(map(_masked_value, column.to_list())), column.dtype)
    return column


def _has_suspect(column: pl.Series) -> bool:
    column, dtype = column.alias(""), column.dtype
    if isinstance(dtype, pl.Map):
        return _has_suspect(column.map.entries())
    if isinstance(dtype, pl.List | pl.Array):
        return _has_suspect(column.explode())
    if isinstance(dtype, pl.Struct):
        return any(map(_has_suspect, column.struct.unnest()))
    return dtype == pl.String and column.unique().str.contains(_SUSPECT).any()


def _masked_value(value: object, name: object = "") -> object:
    """In a map, a secret is known by its key too."""
    if isinstance(value, dict):
        return {key: _masked_value(each, key) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_masked_value, value))
    if not isinstance(value, str) or _KEYS.fullmatch(str(name)):
        return value
    return MASK if re.search(rf"(?i)(?:{_SECRET_NAME})$", str(name)) else masked(value)
