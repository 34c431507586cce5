"""An input file, wherever it lies."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import IO
from urllib.parse import unquote

EPOCH = datetime(1970, 1, 1)
PACKED = (".gz", ".tgz", ".zst", ".xz", ".bz2", ".zip")
CUT_OFF = "the compressed file is cut off; what came before is kept"
PATIENCE_S, _SLOWEST_BYTES_A_SECOND, _LONGEST_REQUEST_S = 45, 50_000, 3600
_LATEST_MTIME_US = 4 * 10**15  # in 2096
# People do not escape a `/` in a password. What follows a host's colon is a port, so it shows.
_LOGIN = re.compile(r"://([^/?#]*|[^/?#:\[]*:(?!\d+(?:[/?#]|$))[^@]*)@")
_SECRET = re.compile(
    r"(?i)([?&][\w-]*(?:sig|token|key|auth|credential|secret|password)[\w-]*=)[^&]*"
)
_DATE = re.compile(r"(?<![0-9a-zA-Z])(20\d\d)([-_/.]?)(\d\d)\2(\d\d)(?:\d{4}|\d{6})?(?![0-9a-z])")


@dataclass(slots=True)
class InputFile:
    """A file on disk, an object in a bucket, or a member of an archive."""

    path: str
    name: str  # the path below the folder that was given
    size: int
    mtime_ns: int
    open: Callable[[], IO[bytes]]
    named: bool = False  # given by itself, so it is read whatever it looks like
    version: str = ""  # anything else that changes when the content does

    @property
    def modified_at(self) -> datetime:
        return EPOCH + timedelta(microseconds=min(max(self.mtime_ns, 0) // 1000, _LATEST_MTIME_US))

    @property
    def fingerprint(self) -> str:
        return f"{self.path}\0{self.size}\0{self.mtime_ns}\0{self.version}"


def printable(path: str) -> str:
    """File names need not be UTF-8; text in Parquet must."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def date_in(path: str) -> datetime | None:
    """The innermost date in a path."""
    for year, _, month, day in reversed(_DATE.findall(path)):
        with suppress(ValueError):
            return datetime(int(year), int(month), int(day))
    return None


def deadline_s(byte_count: int) -> float:
    """How long a whole request may take, if its reply has so many bytes."""
    return min(PATIENCE_S + byte_count / _SLOWEST_BYTES_A_SECOND, _LONGEST_REQUEST_S)


def is_url(path: str) -> bool:
    return "://" in path


def is_web(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def without_login(url: str) -> str:
    return _LOGIN.sub("://", url, count=1)


def login_in(url: str) -> tuple[str, str] | None:
    if not (found := _LOGIN.search(url)):
        return None
    user, _, password = found[1].partition(":")
    return unquote(user), unquote(password)


def shown(url: str) -> str:
    """As it may be stored and printed."""
    return _SECRET.sub(r"\1...", without_login(url)) if is_url(url) else url


def is_gone(path: str) -> bool:
    """Whether a file, or its archive, has left this machine. Of a URL that is unknown."""
    known = path.startswith("/") and "\\x" not in path  # `printable` cannot be undone
    return known and not any(map(os.path.exists, (path, path.partition("!/")[0])))
