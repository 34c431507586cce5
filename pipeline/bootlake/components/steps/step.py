"""A step, as a file has it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal

from bootlake.components.fields import harmless
from bootlake.masking import MASK

LONGEST_S = 1e6  # a step that seems longer has met a wrong clock
Outcome = Literal["passed", "skipped", "failed", "ignored", "unknown"]
# Where Ansible says no more than this, the command's last words are the reason.
_SAYS_LITTLE = ("non-zero return code", "MODULE FAILURE", "The command exited with", "Failure when")
_VARIABLE = re.compile(r"\b([A-Z][A-Z\d_]*=)(?:\"[^\"]*\"|'[^']*'|\S+)")
# After the first group comes the value of a variable, of a flag, or of an entry of `env`.
_GIVEN = re.compile(
    r"""(\b[A-Z][A-Z\d_]*=|(?<!\S)--?[a-zA-Z][\w-]*=|(?<!\S)(?:--[a-z][\w-]*|-[a-z]) +(?!-)"""
    r"""|(?<!\S)-[pu](?=\S)|\bvalue\\?["']?: ?)(?:\\?"[^"]*"|'[^']*'|\S+)"""
)


@dataclass(slots=True, eq=False)
class Step:
    """The columns of `_logged_steps`."""

    kind: str
    name: str
    started_at: datetime | None
    line_number: int
    stage: str | None = None
    role: str | None = None
    parent_seq: int | None = None
    duration_s: float | None = None
    outcome: Outcome = "unknown"
    retry_count: int = 0
    error: str | None = None
    seq: int = 0
    went_on: bool = False  # whether the host on which it failed ran many tasks after it

    def end(self, moment: datetime | None) -> None:
        """Two clocks, or whole seconds, can put an end before its start."""
        if moment and self.started_at and (moment - self.started_at).total_seconds() < LONGEST_S:
            self.duration_s = max((moment - self.started_at).total_seconds(), 0)


@lru_cache(maxsize=10_000)
def safe_name(text: str) -> str:
    """A name can be a template that holds a secret, or a command."""
    return harmless(text) or ""


def script_name(text: str) -> str:
    """On GitHub, a step with no name of its own has the first line of its script."""
    return safe_name(_VARIABLE.sub(rf"\1{MASK}", text))


def error_of(result: Mapping[str, Any]) -> str | None:
    """From the result of a task. Its command, its arguments and its output are never taken."""
    message, said = (str(result.get(key) or "").strip() for key in ("msg", "stderr"))
    if not message or message.startswith(_SAYS_LITTLE):
        message = ": ".join(filter(None, [message.partition("\n")[0], said.rpartition("\n")[2]]))
    return safe_error(message)


def safe_error(text: str) -> str | None:
    """An error can quote a command or an object, so it loses all values that one is given."""
    return harmless(_GIVEN.sub(rf"\1{MASK}", text[:8000]))


def excuse(failed: list[Step], *, has_failed: bool, rescued_count: int) -> None:
    """A recap says which failures of its playbook were ignored or rescued: all, or the first."""
    first_real = min(rescued_count, len(failed) - 1) if has_failed else len(failed)
    for place, step in enumerate(failed):
        is_excused = place < first_real or (step.went_on and step is not failed[-1])
        step.outcome = "ignored" if is_excused else "failed"
