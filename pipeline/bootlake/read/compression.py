"""Decompress a file by its first bytes, with all the streams that follow each other in it.

The standard library's file classes will not do. They stop without a word at the padding that xz
allows between streams, and gzip's fails on a stray byte at the end.
"""

import bz2
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from bootlake.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAX_COMPRESSIONS = 3
_READ_BYTES = 64 << 10
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": partial(zlib.decompressobj, zlib.MAX_WBITS | 16),
    b"\x28\xb5\x2f\xfd": zstd.ZstdDecompressor,
    b"\x50\x2a\x4d\x18": zstd.ZstdDecompressor,  # pzstd starts with a skippable frame
    b"\xfd7zXZ\0": lzma.LZMADecompressor,
    **{
        b"BZh%d%b" % (n, block): bz2.BZ2Decompressor
        for n in range(1, 10)
        for block in (b"1AY", b"\x17rE")
    },
}
MAGIC = tuple(_DECOMPRESSORS)
ERRORS = (zlib.error, lzma.LZMAError, zstd.ZstdError)
_MAGIC_BYTES = max(map(len, MAGIC))


@contextmanager
def decompressed(
    opener: Callable[[], IO[bytes]], on_stray_bytes: Callable[[int], None] = lambda count: None
) -> Iterator[IO[bytes]]:
    """`on_stray_bytes` is told how many follow the last stream. A cut one raises `EOFError`."""
    with opener() as opened:
        file: Any = opened if hasattr(opened, "peek") else io.BufferedReader(opened)
        for _ in range(_MAX_COMPRESSIONS + 1):
            try:
                head = file.peek(_MAGIC_BYTES)
            except EOFError:
                head = b""
            if not head.startswith(MAGIC):
                yield file
                return
            file = io.BufferedReader(_Streams(file, on_stray_bytes))
        raise InputError(f"compressed more than {_MAX_COMPRESSIONS} times over, which is the limit")


class _Streams(io.RawIOBase):
    """It can seek, for the archives, by reading up to the place."""

    def __init__(self, file: io.BufferedReader, on_stray_bytes: Callable[[int], None]) -> None:
        self._file, self._on_stray_bytes = file, on_stray_bytes
        self._start()

    def _start(self) -> None:
        self._position, self._input = 0, b""
        self._stream: Any = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._stream or self._open_stream():
            stream, given = self._stream, self._input
            data = stream.decompress(given, len(buffer))
            # zlib hands back what it has had no room for. The others keep it.
            self._input = getattr(stream, "unconsumed_tail", b"")
            if stream.eof:
                self._stream, self._input = None, stream.unused_data
            if data:
                buffer[: len(data)] = data
                self._position += len(data)
                return len(data)
            if self._stream and not self._input:
                self._input = self._file.read1(_READ_BYTES)
                if not self._input:
                    raise EOFError("the compressed data is cut off")
        return 0

    def _open_stream(self) -> bool:
        """Go past any padding to the next stream. False at the end."""
        head = self._input.lstrip(b"\0")
        while len(head) < _MAGIC_BYTES and (more := self._file.read1(_READ_BYTES)):
            head = (head + more).lstrip(b"\0")
        magic = next((magic for magic in MAGIC if head.startswith(magic)), None)
        if magic:
            self._stream, self._input = _DECOMPRESSORS[magic](), head
            return True
        self._input = b""
        if head:
            rest = iter(partial(self._file.read1, _READ_BYTES), b"")
            self._on_stray_bytes(len(head) + sum(map(len, rest)))
        return False

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            while self.read(_READ_BYTES):
                pass
        target = offset if whence == io.SEEK_SET else self._position + offset
        if target < self._position:
            self._file.seek(0)
            self._start()
        while target > self._position and self.read(min(_READ_BYTES, target - self._position)):
            pass
        return self._position
