"""Objects in a bucket, as files."""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO, TYPE_CHECKING, Any

from bootlake.errors import InputError
from bootlake.read.files import InputFile, is_url

if TYPE_CHECKING:
    from bootlake.read.buckets import S3, Google, Object, Page

CONCURRENT_READS = 16
PART_BYTES = 4 << 20  # a larger object is read in parts
_MOST_PAGES = 1000  # of 1,000 names
_NOTHING = "No such bucket, prefix or object"


class NotFoundError(InputError):
    """Nothing is at or below a URL."""


def is_google(url: str) -> bool:
    return url.startswith(("gs://", "gcs://"))


def find(url: str) -> list[InputFile]:
    """The objects at or below `url`."""
    bucket, root, key = _locate(url)
    if objects := [each for page in _pages(url, is_deep=True) for each in page.objects]:
        named = {each.key.removeprefix(f"{key}/"): each for each in objects}
        return [_file(root, named[x], x) for x in sorted(named) if x and not x.endswith("/")]
    try:
        return [_file(root, bucket.describe(key), "")] if key else []
    except FileNotFoundError as error:
        raise NotFoundError(_NOTHING) from error


def names_in(url: str, first: str = "") -> set[str]:
    """Those of the objects and prefixes just below `url`. As text, none comes before `first`."""
    pages = _pages(url, first, is_deep=False)
    keys = (key for page in pages for key in (*page.folders, *(x.key for x in page.objects)))
    own = _locate(url)[2]
    return {key.rstrip("/").rpartition("/")[2] for key in keys if key != f"{own}/"}


def small_object(url: str) -> IO[bytes]:
    return _read(url, 0)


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


def _locate(url: str) -> "tuple[Google | S3, str, str]":
    """The bucket, its URL, and the key in it."""
    from bootlake.read import buckets  # late: it loads a library for HTTP

    scheme, _, path = url.partition("://")
    name, _, key = path.partition("/")
    if not is_google(url) and scheme not in ("s3", "s3a"):
        raise InputError("a URL must start with https://, http://, gs:// or s3://")
    bucket = buckets.Google(name) if is_google(url) else buckets.S3(name)
    return bucket, f"{scheme}://{name}", key.rstrip("/")


def _pages(url: str, first: str = "", *, is_deep: bool) -> "Iterator[Page]":
    bucket, _, key = _locate(url)
    prefix, token = key and f"{key}/", None
    for _ in range(_MOST_PAGES):
        try:
            page = bucket.page(prefix, token, start=first and prefix + first, is_deep=is_deep)
        except FileNotFoundError as error:
            raise NotFoundError(_NOTHING) from error
        yield page
        if not (token := page.next_token):
            return
    raise InputError(f"its listing has more than {_MOST_PAGES:,} pages, the limit; name less of it")


def _file(root: str, found: "Object", below: str) -> InputFile:
    url = f"{root}/{found.key}"
    is_whole = found.size <= PART_BYTES or found.is_encoded
    return InputFile(
        path=url,
        name=below or url.rpartition("/")[2],
        size=found.size,
        mtime_ns=int(found.modified_s * 1e9),
        open=partial(_read if is_whole else _in_parts, url, found.size),
        named=not below,
        version=found.etag,
    )


def _read(url: str, size: int, part: range | None = None) -> IO[bytes]:
    try:
        bucket, _, key = _locate(url)
        return bucket.read(key, size, part)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{url} is not there (404)") from error
    except InputError as error:
        raise OSError(f"{url}: {error}") from error


def _in_parts(url: str, size: int) -> IO[bytes]:
    return io.BufferedReader(_Parts(url, size), PART_BYTES)


class _Parts(io.RawIOBase):
    """So a look at a large object's start, or at a zip's end, does not download all of it."""

    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._position = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        part = range(self._position, min(self._position + len(buffer), self._size))
        if part:
            with _read(self._url, len(part), part) as body:
                data = body.read(len(part))
            if len(data) < len(part):
                raise OSError(f"{self._url} is shorter than it is listed")
            buffer[: len(part)] = data
            self._position = part.stop
        return len(part)


def _fetched(file: InputFile) -> InputFile:
    if is_url(file.path) and file.size <= PART_BYTES:
        with suppress(OSError), file.open() as opened:  # the reader tries once more, and says why
            return replace(file, open=partial(io.BytesIO, opened.read()))
    return file
