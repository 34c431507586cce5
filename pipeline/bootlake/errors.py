"""Every error that a user can meet, and the exit statuses."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    SOME_INPUTS_FAILED = 3
    FINDINGS = 4
    INTERRUPTED = 130


class BootlakeError(Exception):
    """A failure with a cause that the user can act on; `help` says how."""

    status = Exit.FAILED

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.help = help

    @property
    def in_one_line(self) -> str:
        """For where it is only a warning."""
        return f"{self}; {self.help}" if self.help else str(self)


class UsageError(BootlakeError):
    """An option, name or setting is wrong."""

    status = Exit.USAGE


class InputError(BootlakeError):
    """One input cannot be read. An ingest records it and goes on with the others."""


class StoreError(BootlakeError):
    """The store is missing, locked, damaged, too new, or cannot be written."""


class DamageError(StoreError):
    """Files of the store are missing, or are not as they were written."""

    def __init__(self, message: str) -> None:
        super().__init__(
            message, "`bootlake store repair` mends the store; with --dry-run it says how"
        )


class QueryError(BootlakeError):
    """DuckDB refused or failed to run some SQL."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The opening of a help text that offers the closest known name, if one is close."""
    close = get_close_matches(name, list(known), n=1)
    return f"did you mean '{close[0]}'? " if close else ""


def cause(error: BaseException) -> str:
    """What went wrong, without the errno and path that `OSError` adds."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
