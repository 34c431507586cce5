"""The language in which every component says what its messages mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

# Raise this when a change to the code gives the same events other rows. A change to a rule needs
# no such step. Either way, the next command that writes reparses the stored runs.
PARSER_VERSION = 4


@dataclass(frozen=True)
class Milestone:
    """A family of milestones. A log reaches one with its first event of a kind and subject."""

    family: str  # with no colon
    since_minor: int = 0  # the first minor version whose log can show it
    per_subject: bool = True  # each is named `<family>:<subject>`; else there is one, `<family>`
    after_serving: bool = False  # a subject first seen before the server listens is no milestone
    is_landmark: bool = True  # else it ends no phase, and `show` and `attention` do not miss it

    @property
    def prefix(self) -> str:
        return f"{self.family}:" if self.per_subject else self.family


@dataclass(frozen=True)
class Rule:
    """A message is of this kind when it holds one of the phrases and fits the pattern.

    Phrases are literal; `^` ties one to the start of the message, after any opening quote. The
    leftmost phrase decides. The pattern's first group, if any, is the subject.
    """

    kind: str
    meaning: str
    phrases: tuple[str, ...]
    samples: dict[str, str | None]  # messages, with their subjects
    pattern: str | None = None
    milestone: Milestone | None = None
    duration: str | None = None  # a pattern whose first group is a duration, as Go prints it
    ends_run: Literal["fatal", "shutdown"] | None = None
    is_marker: bool = False  # no other program prints it, so it shows whose log this is
    in_preamble: bool = False  # it is printed before the line of the kind `version`
    is_noise: bool = False  # no complaint, even as a warning: it is normal, or a repetition
    is_failed_call: bool = False  # one failed call of an admission webhook
    subject_in_template: bool = False  # the subject is not masked: `hook-1` is not `hook-2`
    bare_severity: str = "info"  # on a line with no header


PANIC = Rule(
    "panic",
    "A panic, or a signal that Go cannot handle, ended the process.",
    (
        *("^panic: ", "^fatal error: "),
        *(f"^SIG{name}: " for name in ("SEGV", "BUS", "ILL", "FPE", "ABRT", "QUIT", "TRAP", "SYS")),
    ),
    samples={
        "panic: context deadline exceeded\n\ngoroutine 1 [running]:": None,
        "SIGSEGV: segmentation violation\nPC=0x420000 m=6 sigcode=1": None,
    },
    ends_run="fatal",
    bare_severity="fatal",
)


def markers(rules: Sequence[Rule]) -> tuple[bytes, ...]:
    """JSON escapes a quotation mark, so a marker is the longest part of a phrase that has none."""
    phrases = (phrase for rule in rules if rule.is_marker for phrase in rule.phrases)
    return tuple(max(each.removeprefix("^").split('"'), key=len).encode() for each in phrases)


def is_fatal(rules: Sequence[Rule]) -> pl.Expr:
    kinds = [rule.kind for rule in rules if rule.ends_run == "fatal"]
    return pl.col("kind").is_in(kinds) | (pl.col("severity") == "fatal")


def milestones(events: pl.DataFrame, rules: Sequence[Rule]) -> pl.DataFrame:
    """`events` are the first of each `run_id`, `kind` and `subject`. Adds `milestone`."""
    families = {rule.kind: rule.milestone for rule in rules if rule.milestone}
    kind, seq = pl.col("kind"), pl.col("seq")

    def of_family(name: str) -> pl.Expr:
        return kind.replace_strict({own: getattr(each, name) for own, each in families.items()})

    serving = pl.when(kind == "serving").then(seq).min().over("run_id")
    subject = pl.when(of_family("per_subject")).then("subject").otherwise(pl.lit(""))
    return (
        events.with_columns(serving=serving, first_seq=seq.min().over("run_id", "kind"))
        .filter(kind.is_in(list(families)))
        .filter(
            of_family("per_subject") | (seq == pl.col("first_seq")),
            ~of_family("after_serving") | (seq > pl.col("serving")),
        )
        .with_columns(milestone=of_family("prefix") + subject)
        .drop_nulls(["ts", "milestone"])
    )
