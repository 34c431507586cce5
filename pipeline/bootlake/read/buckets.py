"""What is asked of Google Cloud Storage, and of S3: a page of names, or bytes of an object."""

import errno
import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import IO, Any, NamedTuple
from urllib.parse import quote, urlencode

from bootlake.errors import BootlakeError, InputError, cause
from bootlake.read import web
from bootlake.read.files import deadline_s

_SMALL_BYTES = 64 << 20  # the most that is read of an object whose size is not known
_NO_CREDENTIALS = "for a private bucket, set GOOGLE_APPLICATION_CREDENTIALS or FSSPEC_GCS_TOKEN"


class Object(NamedTuple):
    key: str
    size: int
    modified_s: float
    etag: str
    is_encoded: bool = False  # such an object is served only whole


class Page(NamedTuple):
    objects: list[Object]
    folders: list[str]
    next_token: str | None


class Google:
    """Its JSON API is asked directly: gcsfs has no bound on a listing, or on what it unpacks."""

    def __init__(self, bucket: str) -> None:
        host = os.environ.get("STORAGE_EMULATOR_HOST") or "https://storage.googleapis.com"
        host = (host if "://" in host else f"http://{host}").rstrip("/")
        is_named = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
        token = os.environ.get("FSSPEC_GCS_TOKEN") or ("google_default" if is_named else "anon")
        self._client = _google_client(host, token)
        self._host, self._path = host, f"storage/v1/b/{quote(bucket, safe='')}/o"

    def page(self, prefix: str, token: str | None, *, start: str = "", is_deep: bool) -> Page:
        asked = {"prefix": prefix, "startOffset": start, "pageToken": token}
        asked["delimiter"] = "" if is_deep else "/"
        query = urlencode({key: value for key, value in asked.items() if value})
        with _google_errors():
            page = self._client.json(f"{self._host}/{self._path}?{query}")
            objects = list(map(_of_google, page.get("items") or ()))
            folders = list(map(str, page.get("prefixes") or ()))
            return Page(objects, folders, page.get("nextPageToken"))

    def describe(self, key: str) -> Object:
        with _google_errors():
            return _of_google(self._client.json(f"{self._host}/{self._path}/{quote(key, safe='')}"))

    def read(self, key: str, promised_bytes: int = 0, part: range | None = None) -> IO[bytes]:
        url = f"{self._host}/download/{self._path}/{quote(key, safe='')}?alt=media"
        with _google_errors():
            reply = self._client.get(url, promised_bytes=promised_bytes, part=part)
        if part and not reply.is_part:
            reply.body.seek(part.start)
        return reply.body


@cache
def _google_client(host: str, token: str) -> web.Client:
    """With no credentials unless some are named: a public bucket needs no search for any."""
    credentials = None if token == "anon" else _google_credentials(token)

    def headers() -> dict[str, str]:
        found = dict[str, str]()
        with _library_errors():
            if credentials:
                credentials.apply(found)
        return {name.title(): value for name, value in found.items()}

    api = web.Api(host, headers, _NO_CREDENTIALS, is_storage=True)
    return web.Client("", _SMALL_BYTES, api)


def _google_credentials(token: str) -> Any:
    with _needing("gcs", "a private bucket"):
        from gcsfs.credentials import GoogleCredentials
    with _library_errors():
        GoogleCredentials.load_tokens()
        return GoogleCredentials("", "read_only", json.loads(token) if "{" in token else token)


def _of_google(item: Mapping[str, Any]) -> Object:
    modified_s = datetime.fromisoformat(item["updated"]).timestamp()
    is_encoded = item.get("contentEncoding") == "gzip"
    return Object(
        str(item["name"]), int(item["size"]), modified_s, item.get("etag", ""), is_encoded
    )


@contextmanager
def _google_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if isinstance(error, web.StatusError) and error.is_gone:
            raise FileNotFoundError from error
        raise InputError(re.sub(r"^https?://\S+", "it", str(error))) from error
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError("the reply is not that of Google Cloud Storage") from error


class S3:
    def __init__(self, bucket: str) -> None:
        with _needing("s3", f"s3://{bucket}"):
            from s3fs import S3FileSystem
        with _library_errors():
            self._filesystem, self._bucket = S3FileSystem(), bucket

    def page(self, prefix: str, token: str | None, *, start: str = "", is_deep: bool) -> Page:
        asked = {"Prefix": prefix, "StartAfter": start, "ContinuationToken": token}
        asked["Delimiter"] = "" if is_deep else "/"
        page = self._call("list_objects_v2", **{key: x for key, x in asked.items() if x})
        objects = [
            Object(
                each["Key"], each["Size"], each["LastModified"].timestamp(), each.get("ETag", "")
            )
            for each in page.get("Contents", ())
        ]
        folders = [each["Prefix"] for each in page.get("CommonPrefixes", ())]
        return Page(objects, folders, page.get("NextContinuationToken"))

    def describe(self, key: str) -> Object:
        head = self._call("head_object", Key=key)
        return Object(key, head["ContentLength"], head["LastModified"].timestamp(), head["ETag"])

    def read(self, key: str, promised_bytes: int = 0, part: range | None = None) -> IO[bytes]:
        part = part or range(_SMALL_BYTES)
        with _library_errors():
            try:
                data = self._filesystem.cat_file(
                    f"{self._bucket}/{key}",
                    start=part.start,
                    end=part.stop,
                    timeout=deadline_s(promised_bytes),
                )
            except OSError as error:
                if error.errno != errno.EINVAL or promised_bytes:
                    raise
                data = b""  # an empty object has no range
        if len(data) < promised_bytes:
            raise InputError(f"it gave {len(data):,} of {promised_bytes:,} bytes")
        return io.BytesIO(data)

    def _call(self, method: str, **arguments: str) -> Any:
        with _library_errors():
            return self._filesystem.call_s3(
                method, Bucket=self._bucket, timeout=deadline_s(0), **arguments
            )


@contextmanager
def _needing(extra: str, what: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise BootlakeError(
            f"reading {what} needs a package that is not installed ({error})",
            f'in the bootlake folder, run: pip install ".[{extra}]"',
        ) from error


@contextmanager
def _library_errors() -> Iterator[None]:
    """These libraries raise errors of many kinds."""
    try:
        yield
    except FileNotFoundError as error:
        if error.filename:  # of credentials
            raise InputError(f"{error.filename}: {cause(error)}") from error
        raise
    except TimeoutError as error:
        raise InputError("it timed out") from error
    except Exception as error:
        raise InputError(" ".join(cause(error).split())) from error
