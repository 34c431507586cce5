"""Mask the secrets in log text that is passed on. The store and `cat` keep every character."""

import re
from functools import lru_cache
from typing import Any

import polars as pl

MASK = "***"
_PASSWORD = r"passw(?:or)?d|passphrase|pwd|api[_-]?key"
_SECRET_NAME = (
    rf"{_PASSWORD}|token|secret|credentials?|jwt|(?:access|account|certificate|client|encryption"
    r"|license|private|secret|signing)[_-]?key(?:[_-](?:data|base))?"
)
# A template has `<n>` where a part of the secret was, and a quoted message can have `\"`.
_VALUE = r"""(?:[^\s"\\&]|\\(?!["nu]))+"""
# A switch is no secret, and nor is the namespace and name of one of Kubernetes' Secrets.
_NOT_PLAIN = (
    r"(?!(?:true|false|null|<nil>|(?-i:[a-z][a-z\d<>-]{0,62}/[a-z][a-z\d<>.-]*))(?![\w/+=]))"
)
_PORT = r"(?:\d{1,5}|<n>|<id>)"
_IS = r"""\\?["']? ?(?:[:=]|%3D) ?\[?"""  # between a name and its value
# In each pattern the first group stays, and the rest is the secret.
_SECRETS = (
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----).+?(?=-----END|\Z)",
    # People do not escape a `/` or `@` in a password, and a quote can be cut inside one.
    rf"""(://[^\s/:@"'\[]{{0,200}}:)(?!{_PORT}[/?#])[^\s"']{{1,300}}(?=@(?!sha256:))""",
    rf"""(://[^\s/:@"'\[]{{0,200}}:)(?!{_PORT}\b|<)[^\s"'/@]{{1,300}}(?=\.\.\.|\n|\Z)""",
    r"""(://)[^\s/:@"']{16,300}(?=@)""",
    r"""(\b\w{1,60}:)(?!//)[^\s"']{1,300}(?=@(?:tcp|unix)\()""",  # MySQL, behind kine
    # The arguments of `exec` are in its query string.
    r"((?:[?&]|\\u0026|&amp;)[\w.%-]{0,60}(?:command|key|auth|sig|signature|code|session|pass)=)"
    + _VALUE,
    rf"""(authorization{_IS}\\?"?(?:bearer|basic|token|digest|apikey|negotiate|splunk) ){_VALUE}""",
    rf"""(cookie{_IS}\\?"?)[^"\n]{{0,200}}=[^"\n]+""",
    rf"(\bbearer )(?!token|auth){_VALUE}",
    rf"""((?:{_SECRET_NAME}){_IS}\\?"){_NOT_PLAIN}(?:[^"\\\n]|\\(?!"))+""",
    rf"((?:{_SECRET_NAME}){_IS}'){_NOT_PLAIN}[^'\n]+",
    # A pod's `env` has the name and the value apart.
    rf"""((?:{_SECRET_NAME})\\?",\s?\\?"value\\?": ?\\?")(?:[^"\\\n]|\\(?!"))+""",
    rf"""((?:{_PASSWORD}){_IS}|(?:{_SECRET_NAME})(?: ?= ?|%3D|\\?":\s?|:(?=[^\s:]{{8}}))"""
    rf"|--[a-z-]{{0,40}}(?:{_SECRET_NAME}) )(?![ '\[{{-]){_NOT_PLAIN}{_VALUE}",
    # After a colon and a space it is more often prose, as in "cannot get secret: not found".
    rf"((?:{_SECRET_NAME}|authorization): ){_NOT_PLAIN}"
    r"(?=[\w+/=.<>-]{0,200}[\d<])[\w+/=.<>-]{8,}",
    # These are known by their looks: JWTs, and the tokens of GitHub, GitLab, Slack, AWS, kubeadm.
    r"(\b)(?:eyJ[\w<>-]{8,2000}\.[\w.<>-]+|(?:gh[pousr]_|github_pat_|glpat-|xox[abps]-)[\w<>-]{8,}"
    r"|(?-i:A[KS]IA[0-9A-Z]{16}\b|(?<![./-])[a-z0-9]{6}\.(?=[a-z]*\d)[a-z0-9]{16}\b(?![./-])))",
    rf"(\bK10\w{{1,64}}::\w{{1,20}}:){_VALUE}",  # k3s' token for joining
    rf"(hooks\.slack\.com/services/|/api/webhooks/|\.webhook\.office\.com/){_VALUE}",
)
# What none of them can do without. It spares Python nearly all texts.
SUSPECT = (
    rf"(?i)://[^ /]*[:@]|@tcp|@unix|(?:[?&]|u0026)[^ ]*=|{_SECRET_NAME}|authorization|cookie"
    r"|bearer |private key|eyJ|gh[pousr]_|github_pat_|glpat-|xox.-|A[KS]IA|\.[a-z0-9]{16}"
    r"|K10|slack\.com|webhooks/|office\.com"
)
_IS_SUSPECT = re.compile(SUSPECT)
# These name what rows are joined by, and hold no log text.
_KEYS = re.compile(r"\w+_id|id|cohort|job|period|\w*milestone")


@lru_cache(maxsize=1024)
def masked(text: str) -> str:
    if not _IS_SUSPECT.search(text):
        return text
    for pattern in _SECRETS:
        text = re.sub(pattern, rf"\1{MASK}", text, flags=re.IGNORECASE | re.DOTALL)
    return text


def masked_rows(rows: pl.DataFrame) -> pl.DataFrame:
    if rows.is_empty():
        return rows
    return pl.DataFrame(
        [each if _KEYS.fullmatch(each.name) else _masked_column(each) for each in rows]
    )


def masked_row(row: dict[str, Any]) -> dict[str, Any]:
    return {name: _masked_value(value, name) for name, value in row.items()}


def _masked_column(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        texts = column.alias("")  # polars takes a name such as `^a$` for a pattern
        if not (is_suspect := texts.str.contains(SUSPECT)).any():
            return column
        suspects = texts.filter(is_suspect).unique()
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
    return dtype == pl.String and column.unique().str.contains(SUSPECT).any()


def _masked_value(value: object, name: object = "") -> object:
    """In a map, a secret is known by its key too."""
    if isinstance(value, dict):
        return {key: _masked_value(each, key) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_masked_value, value))
    if not isinstance(value, str) or _KEYS.fullmatch(str(name)):
        return value
    return MASK if re.search(rf"(?i)(?:{_SECRET_NAME})$", str(name)) else masked(value)
