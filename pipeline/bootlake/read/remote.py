"""Objects in a bucket, through fsspec."""

import io
import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import IO, Any

from bootlake.errors import BootlakeError, InputError, cause
from bootlake.read.files import InputFile, is_url

CONCURRENT_READS = 16
SMALL_OBJECT_BYTES = 4 << 20
_TIMEOUT_S = 60
_NO_CREDENTIALS = "for a private bucket, set GOOGLE_APPLICATION_CREDENTIALS or FSSPEC_GCS_TOKEN"


class NotFoundError(InputError):
    """Nothing is at or below a URL."""


def is_google(url: str) -> bool:
    return url.startswith(("gs://", "gcs://"))


def find(url: str) -> list[InputFile]:
    """The objects at or below `url`, from one listing."""
    filesystem, root = _locate(url)
    scheme, root = url.partition("://")[0], root.rstrip("/")
    with _listing_errors(url):
        filesystem.invalidate_cache()
        listing = filesystem.find(root, detail=True)
        if not listing:
            filesystem.info(root)
    return [
        _object(f"{scheme}://{key}", key[len(root) + 1 :], details)
        for key, details in sorted(listing.items())
        if not key.endswith("/")
    ]


def names_in(url: str) -> set[str]:
    """Those of the objects and prefixes just below `url`."""
    filesystem, root = _locate(url)
    with _listing_errors(url):
        filesystem.invalidate_cache()
        keys = (key.rstrip("/") for key in filesystem.ls(root, detail=False))
        return {key.rpartition("/")[2] for key in keys if key != root}


def small_object(url: str) -> IO[bytes]:
    return _open(url, whole=True)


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


@contextmanager
def _listing_errors(url: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise NotFoundError("No such bucket, prefix or object") from error
    except Exception as error:  # each backend raises errors of its own
        raise InputError(_words(url, error)) from error


def _words(url: str, error: Exception) -> str:
    words = " ".join(cause(error).split())
    is_denied = getattr(error, "code", None) == 401 or words.startswith("Forbidden")
    return f"{words}; {_NO_CREDENTIALS}" if is_google(url) and is_denied else words


def _locate(url: str) -> tuple[Any, str]:
    scheme, _, path = url.partition("://")
    try:
        import fsspec

        if is_google(url):
            return _google(), path
        # fsspec takes `::` anywhere in a URL for a chain of them, but a key may have it too.
        if scheme in ("s3", "s3a"):
            return fsspec.filesystem(scheme), path
        filesystem, path = fsspec.url_to_fs(url)
    except ImportError as error:
        raise BootlakeError(
            f"reading {url} needs a package that is not installed ({error})",
            f'in the bootlake folder, run: pip install ".[{"gcs" if is_google(url) else "s3"}]"',
        ) from error
    except Exception as error:  # such as credentials that cannot be read
        raise InputError(cause(error)) from error
    return filesystem, path


def _google() -> Any:
    """With no credentials unless some are named: a public bucket needs no search for any."""
    from aiohttp import ClientTimeout
    from gcsfs.core import GCSFileSystem  # the package's default class asks a second API too

    logging.getLogger("gcsfs").setLevel(logging.CRITICAL)  # it logs each error that it raises
    token = "google_default" if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS") else "anon"
    return GCSFileSystem(
        token=os.environ.get("FSSPEC_GCS_TOKEN") or token,
        access="read_only",
        requests_timeout=ClientTimeout(sock_connect=_TIMEOUT_S, sock_read=_TIMEOUT_S),
    )


def _object(url: str, below: str, details: dict[str, Any]) -> InputFile:
    modified = details.get("LastModified") or details.get("mtime")
    if not modified:
        raise InputError("this kind of URL gives no modification time; download the logs first")
    seconds = modified if isinstance(modified, int | float) else modified.timestamp()
    # Google serves no ranges of an object that it decompresses on the way.
    whole = details["size"] <= SMALL_OBJECT_BYTES or details.get("contentEncoding") == "gzip"
    return InputFile(
        path=url,
        name=below or url.rpartition("/")[2],
        size=details["size"],
        mtime_ns=int(seconds * 1e9),
        open=partial(_open, url, whole),
        named=not below,
        version=details.get("ETag") or details.get("etag") or "",
    )


def _open(url: str, whole: bool) -> IO[bytes]:
    filesystem, path = _locate(url)
    try:
        if whole:
            return io.BytesIO(filesystem.cat_file(path))
        opened: IO[bytes] = filesystem.open(path, "rb", block_size=SMALL_OBJECT_BYTES)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{url} is not there (404)") from error
    except Exception as error:
        raise OSError(f"{url}: {_words(url, error)}") from error
    return opened


def _fetched(file: InputFile) -> InputFile:
    if not is_url(file.path) or file.size > SMALL_OBJECT_BYTES:
        return file
    try:
        with file.open() as opened:
            return replace(file, open=partial(io.BytesIO, opened.read()))
    except OSError:
        return file  # the reader tries once more, and records the failure
