"""A step, as a file has it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal

from bootlake.components.fields import harmless

Outcome = Literal["passed", "skipped", "failed", "ignored", "unknown"]
# Where Ansible says no more than this, the command's last words are the reason.
_SAYS_LITTLE = ("non-zero return code", "MODULE FAILURE", "The command exited with", "Failure when")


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

    def end(self, moment: datetime | None) -> None:
        """Two clocks, or whole seconds, can put an end before its start."""
        if moment and self.started_at:
            self.duration_s = max((moment - self.started_at).total_seconds(), 0)


@lru_cache(maxsize=10_000)
def safe_name(text: str) -> str:
    """A name can be a template that holds a secret, or a command."""
    return harmless(text) or ""


def error_of(result: Mapping[str, Any]) -> str | None:
    """From the result of a task. Its command, its arguments and its output are never taken."""
    message, said = (str(result.get(key) or "").strip() for key in ("msg", "stderr"))
    if not message or message.startswith(_SAYS_LITTLE):
        message = ": ".join(filter(None, [message.partition("\n")[0], said.rpartition("\n")[2]]))
    return harmless(message)


def excuse(failed: list[Step], *, has_failed: bool, rescued_count: int) -> None:
    """A recap says which failures of its playbook were ignored or rescued: all, or the first."""
    first_real = min(rescued_count, len(failed) - 1) if has_failed else len(failed)
    for place, step in enumerate(failed):
        step.outcome = "ignored" if place < first_real else "failed"
