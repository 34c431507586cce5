"""Objects in a bucket, through fsspec."""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import IO, Any

from bootlake.errors import BootlakeError, InputError, cause
from bootlake.read.files import InputFile, is_url

CONCURRENT_READS = 16
SMALL_OBJECT_BYTES = 4 << 20


def find(url: str) -> list[InputFile]:
    """The objects at or below `url`, from one listing."""
    filesystem, root = _locate(url)
    scheme, root = url.partition("://")[0], root.rstrip("/")
    try:
        filesystem.invalidate_cache()
        listing = filesystem.find(root, detail=True)
        if not listing:
            filesystem.info(root)
    except FileNotFoundError as error:
        raise InputError("No such bucket, prefix or object") from error
    except Exception as error:  # each backend raises errors of its own
        raise InputError(cause(error)) from error
    return [
        _object(key if is_url(key) else f"{scheme}://{key}", key[len(root) + 1 :], details)
        for key, details in sorted(listing.items())
        if not key.endswith("/")
    ]


def fetched_ahead(families: Iterable[list[InputFile]]) -> Iterator[list[InputFile]]:
    """The same families, with their small objects downloaded several at a time."""
    with ThreadPoolExecutor(CONCURRENT_READS) as pool:
        waiting: deque[Future[list[InputFile]]] = deque()
        for family in families:
            waiting.append(pool.submit(lambda files: list(map(_fetched, files)), family))
            if len(waiting) > CONCURRENT_READS:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _locate(url: str) -> tuple[Any, str]:
    try:
        from fsspec.core import url_to_fs

        filesystem, path = url_to_fs(url)
    except ImportError as error:
        raise BootlakeError(
            f"reading {url} needs a package that is not installed ({error})",
            'in the bootlake folder, run: pip install ".[s3]"',
        ) from error
    except ValueError as error:
        raise InputError(cause(error)) from error
    return filesystem, path


def _object(url: str, below: str, details: dict[str, Any]) -> InputFile:
    modified = details.get("LastModified") or details.get("mtime")
    if not modified:
        raise InputError("this kind of URL gives no modification time; download the logs first")
    seconds = modified if isinstance(modified, int | float) else modified.timestamp()
    return InputFile(
        path=url,
        name=below or url.rpartition("/")[2],
        size=details["size"],
        mtime_ns=int(seconds * 1e9),
        open=partial(_open, url, details["size"]),
        named=not below,
        version=details.get("ETag", ""),
    )


def _open(url: str, size: int) -> IO[bytes]:
    filesystem, path = _locate(url)
    try:
        if size <= SMALL_OBJECT_BYTES:
            return io.BytesIO(filesystem.cat_file(path))
        opened: IO[bytes] = filesystem.open(path, "rb", block_size=SMALL_OBJECT_BYTES)
    except Exception as error:
        raise OSError(cause(error)) from error
    return opened


def _fetched(file: InputFile) -> InputFile:
    if not is_url(file.path) or file.size > SMALL_OBJECT_BYTES:
        return file
    try:
        with file.open() as opened:
            return replace(file, open=partial(io.BytesIO, opened.read()))
    except OSError:
        return file  # the reader tries once more, and records the failure
