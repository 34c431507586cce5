"""A build that lies on a CI's servers, before anything of it is fetched."""

import io
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from bootlake.read.files import EPOCH, InputFile


class Contents(NamedTuple):
    """What a build's folder holds. Opening a file fetches it."""

    folder: str
    files: list[InputFile]
    is_running: bool = False
    may_change: bool = False  # though it has ended, so it is to be fetched again
    warning: str | None = None
    has_expired: bool = False


class Listed(NamedTuple):
    url: str  # by which the store knows that it has been fetched
    contents: Callable[[], Contents]
    # For one of a job's builds, which are listed from the newest on. None for one that was named.
    started_at: Callable[[], datetime | None] | None = None
    facts: InputFile | None = None  # a sidecar that the listing itself has given


def in_memory(path: str, name: str, data: bytes, modified_at: datetime) -> InputFile:
    mtime_ns = round((modified_at - EPOCH).total_seconds()) * 10**9
    return InputFile(path, name, len(data), mtime_ns, lambda: io.BytesIO(data))
