"""Files on this machine: folders, single files and pipes."""

import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

from bootlake.errors import InputError, cause
from bootlake.read.files import InputFile, printable


def find(path: str, temporary: Path, ignored: Path) -> Iterator[InputFile]:
    """Every file at or below `path`, except in `ignored`. A pipe is copied into `temporary`."""
    if path == "-":
        yield _copied(sys.stdin.buffer, "-", "stdin", temporary)
        return
    try:
        path = os.path.abspath(path)
        status, name = os.stat(path), os.path.basename(path)
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(path, "", {_identity(ignored.stat())} if ignored.exists() else set())
        elif stat.S_ISREG(status.st_mode):
            yield replace(file_at(path, name, status), named=True)
        else:
            with open(path, "rb") as pipe:
                yield _copied(pipe, printable(path), printable(name), temporary)
    except OSError as error:
        raise InputError(cause(error)) from error


def file_at(path: str, name: str, status: os.stat_result) -> InputFile:
    size, mtime_ns = status.st_size, status.st_mtime_ns
    return InputFile(printable(path), printable(name), size, mtime_ns, opener(path))


def opener(path: str | Path) -> Callable[[], IO[bytes]]:
    """One that can be sent to a worker."""
    return partial(_open, path)


def _open(path: str | Path) -> IO[bytes]:
    return open(path, "rb", buffering=0)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _walk(folder: str, below: str, skip: set[tuple[int, int]]) -> Iterator[InputFile]:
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
                yield file_at(child.path, below + child.name, child.stat())
        except FileNotFoundError:
            continue  # rotated away since the folder was listed
        except OSError:
            # Opening it will fail in the same way, and be recorded like any other failure.
            path, name = printable(child.path), printable(below + child.name)
            yield InputFile(path, name, 0, 0, opener(child.path), named=True)


def _copied(pipe: IO[bytes], path: str, name: str, folder: Path) -> InputFile:
    copy = folder / f"pipe-{os.urandom(8).hex()}"
    with copy.open("wb") as target:
        shutil.copyfileobj(pipe, target)
    return InputFile(path, name, copy.stat().st_size, time.time_ns(), opener(copy), named=True)
