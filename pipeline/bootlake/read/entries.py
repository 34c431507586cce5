"""Find the files that paths, URLs and standard input name."""

import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import IO

from bootlake.errors import InputError, cause

EPOCH = datetime(1970, 1, 1)


@dataclass(slots=True)
class Entry:
    """A file, an object in a bucket, or a member of an archive."""

    path: str
    name: str  # the path below the folder that was given
    size: int
    mtime_ns: int
    open: Callable[[], IO[bytes]]
    named: bool = False  # given by itself, so it is read whatever it looks like
    version: str = ""  # anything else that changes when the content does

    @property
    def modified_at(self) -> datetime:
        seconds = min(max(self.mtime_ns, 0) // 1000, 4_000_000_000_000_000)
        return EPOCH + timedelta(microseconds=seconds)

    @property
    def fingerprint(self) -> str:
        return f"{self.path}\0{self.size}\0{self.mtime_ns}\0{self.version}"


def printable(path: str) -> str:
    """File names need not be UTF-8; text in Parquet must."""
    if path.isascii():
        return path
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def is_url(path: str) -> bool:
    return "://" in path


def is_gone(path: str) -> bool:
    """Whether an entry's file, or its archive, has left this machine. Of a URL that is unknown."""
    known = path.startswith("/") and "\\x" not in path  # `printable` cannot be undone
    return known and not any(map(os.path.exists, (path, path.partition("!/")[0])))


def find(path: str, spool: Path, ignored: Path) -> Iterator[Entry]:
    """Every file at or below `path`, except in `ignored`. A pipe is copied into `spool`."""
    if path == "-":
        yield _spooled(sys.stdin.buffer, "-", "stdin", spool)
    elif is_url(path):
        from bootlake.read import remote

        yield from remote.find(path)
    else:
        try:
            yield from _find_local(os.path.abspath(path), spool, ignored)
        except OSError as error:
            raise InputError(cause(error)) from error


def _find_local(path: str, spool: Path, ignored: Path) -> Iterator[Entry]:
    status, name = os.stat(path), os.path.basename(path)
    if stat.S_ISDIR(status.st_mode):
        yield from _walk(path, "", {_identity(ignored.stat())} if ignored.exists() else set())
    elif stat.S_ISREG(status.st_mode):
        yield replace(local(path, name, status), named=True)
    else:
        with open(path, "rb") as pipe:
            yield _spooled(pipe, printable(path), printable(name), spool)


def local(path: str, name: str, status: os.stat_result) -> Entry:
    opener = partial(_open, path)
    return Entry(printable(path), printable(name), status.st_size, status.st_mtime_ns, opener)


def _open(path: str | Path) -> IO[bytes]:
    return open(path, "rb", buffering=0)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _walk(folder: str, below: str, skip: set[tuple[int, int]]) -> Iterator[Entry]:
    """`skip` holds the folders above this one too, so that a link cannot lead in a circle."""
    if (here := _identity(os.stat(folder))) in skip:
        return
    with os.scandir(folder) as listing:
        children = sorted(listing, key=lambda child: child.name)
    for child in children:
        try:
            if child.is_dir():
                yield from _walk(child.path, f"{below}{child.name}/", skip | {here})
            elif child.is_file():
                yield local(child.path, below + child.name, child.stat())
        except FileNotFoundError:
            continue  # rotated away since the folder was listed
        except OSError:
            # Opening it will fail in the same way, and be recorded like any other failure.
            opener = partial(_open, child.path)
            yield Entry(printable(child.path), printable(below + child.name), 0, 0, opener, True)


def _spooled(pipe: IO[bytes], path: str, name: str, spool: Path) -> Entry:
    copy = spool / f"pipe-{os.urandom(8).hex()}"
    with copy.open("wb") as target:
        shutil.copyfileobj(pipe, target)
    return Entry(path, name, copy.stat().st_size, time.time_ns(), partial(_open, copy), True)
