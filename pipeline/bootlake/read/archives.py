"""The members of tar and zip files, read in place."""

import io
import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import IO

from bootlake.errors import InputError, cause
from bootlake.read import rotation
from bootlake.read.compression import decompressed
from bootlake.read.content import READ_ERRORS, Content
from bootlake.read.files import InputFile, printable

MAX_DEPTH = 3
# Going back in a compressed tar means decompressing it from the start, so members that are
# wanted out of turn (sidecars, rotated files) are kept from the pass that lists them.
_KEPT_BYTES = 128 << 20


@dataclass
class Archive:
    members: list[InputFile] = field(default_factory=list)  # in the order that is cheapest to read
    damage: str | None = None


def is_archive(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06")) or head[257:263] in (
        b"ustar\0",
        b"ustar ",
    )


@contextmanager
def opened(content: Content, sidecar_names: tuple[str, ...]) -> Iterator[Archive]:
    is_zip = content.head().startswith(b"PK")
    with decompressed(content.open) as file:
        try:
            parent = content.input_file
            archive = _zip(file, parent) if is_zip else _tar(file, parent, sidecar_names)
        except READ_ERRORS as error:
            raise InputError(f"a damaged archive: {cause(error)}") from error
        yield archive


def _member(
    parent: InputFile, name: str, size: int, mtime: float, opener: Callable[[], IO[bytes]]
) -> InputFile:
    name = printable(posixpath.normpath(name.replace("\\", "/"))).lstrip("/")
    mtime_ns = int(mtime * 1e9) if mtime > 1e9 else parent.mtime_ns  # else a placeholder, 1980
    return InputFile(f"{parent.path}!/{name}", f"{parent.name}!/{name}", size, mtime_ns, opener)


def _zip(file: IO[bytes], parent: InputFile) -> Archive:
    archive = zipfile.ZipFile(file)

    def open_member(info: zipfile.ZipInfo) -> IO[bytes]:
        try:
            return archive.open(info)
        except RuntimeError as error:  # encrypted, or an unknown method
            raise OSError("it is encrypted" if info.flag_bits & 1 else str(error)) from error

    return Archive(
        [
            _member(parent, info.filename, info.file_size, _mtime(info), partial(open_member, info))
            for info in archive.infolist()
            if not info.is_dir() and not info.filename.startswith("__MACOSX/")
            if not stat.S_ISLNK(info.external_attr >> 16)
        ]
    )


def _mtime(info: zipfile.ZipInfo) -> float:
    try:
        return datetime(*info.date_time, tzinfo=UTC).timestamp()
    except ValueError:
        return 0


def _tar(file: IO[bytes], parent: InputFile, sidecar_names: tuple[str, ...]) -> Archive:
    tar = tarfile.TarFile(fileobj=file)
    archive, room, last = Archive(), _KEPT_BYTES, ""

    def open_member(info: tarfile.TarInfo) -> IO[bytes]:
        member = tar.extractfile(info)
        assert member is not None  # only regular files are listed
        return member

    try:
        for info in tar:
            last = info.name
            if not info.isreg() or posixpath.basename(last).startswith("._"):
                continue  # a link's target is read under its own name
            member = _member(parent, last, info.size, info.mtime, partial(open_member, info))
            archive.members.append(member)
            wanted_early = rotation.is_rotated(member.path) or member.path.endswith(sidecar_names)
            if wanted_early and info.size <= room:
                room -= info.size
                member.open = partial(io.BytesIO, member.open().read())
        # tarfile takes a missing or garbled header for the end of the archive.
        if file.tell() < tar.offset + tarfile.BLOCKSIZE or file.read(512).strip(b"\0"):
            raise EOFError("it has no end marker")
    except READ_ERRORS as error:
        archive.damage = f"the archive is cut off or damaged at {printable(last)}: {cause(error)}"
    return archive
