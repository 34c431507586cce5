"""Files on a web server."""

import io
import json
import re
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import IO, Any, NamedTuple

import requests
import tenacity

from bootlake.errors import InputError, cause
from bootlake.read.compression import decompressed
from bootlake.read.content import CHUNK_BYTES, READ_ERRORS, too_large
from bootlake.read.files import is_web, login_in, shown, without_login

ATTEMPTS, FIRST_WAIT_S, TIMEOUT_S = 5, 0.5, 20
_LONGEST_WAIT_S = 60
# After so many failures of a server in a row, each file gets one attempt, or a night is too short.
_GIVE_UP_AFTER = 16
_PASSING = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)
_WEB_PAGE = re.compile(
    rb"(?i)\s*(?:\xef\xbb\xbf)?\s*<(?:!--|\?xml|!doctype html|html|head|body|form)"
)
_LOG_IN = "if it needs a login, put a user and a password in the URL or in ~/.netrc"


class StatusError(InputError):
    def __init__(self, url: str, reply: requests.Response) -> None:
        hint = f"; {_LOG_IN}" if reply.status_code in (401, 403) else ""
        super().__init__(f"{shown(url)} gave HTTP {reply.status_code} {reply.reason}{hint}")
        self.code = reply.status_code
        wait = reply.headers.get("Retry-After", "")
        self.wait_s = int(wait) if wait.isdecimal() else 0

    @property
    def is_gone(self) -> bool:
        return self.code in (404, 410)


class Reply(NamedTuple):
    body: IO[bytes]
    modified_s: float | None  # as a Unix time


class Client:
    """Fetches what one URL of the user's leads to. Only that URL's server gets credentials."""

    def __init__(self, url: str, max_bytes: int) -> None:
        self._server, self._login, self._max_bytes = _server(url), login_in(url), max_bytes
        self._local = threading.local()
        self._failures = Counter[str]()

    def json(self, url: str) -> Any:
        with self.get(url).body as body:
            return as_json(body.read(), url)

    def get(self, url: str) -> Reply:
        """Raises `InputError`, which names the URL, once further attempts seem of no use."""
        if not is_web(url):
            raise InputError(f"{shown(url)} is no http or https address, and is not followed")
        server = _server(url)
        attempts = ATTEMPTS if self._failures[server] < _GIVE_UP_AFTER else 1
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            stop=tenacity.stop_after_attempt(attempts),
            wait=_wait_s,
            reraise=True,
        )
        try:
            reply = retrying(self._get, without_login(url))
        except (StatusError, requests.RequestException, ValueError) as error:
            self._failures[server] += _may_pass(error)
            if isinstance(error, StatusError):
                raise
            raise InputError(f"{shown(url)} {_what_happened(error)}") from error
        self._failures[server] = 0
        return reply

    def _get(self, url: str) -> Reply:
        if not hasattr(self._local, "session"):
            self._local.session = _Session()
        session: requests.Session = self._local.session
        session.cookies.clear()
        # With no `auth` at all, requests would look into ~/.netrc.
        auth = self._login if _server(url) == self._server else lambda request: request
        accept = {"Accept": "application/json, text/plain, */*;q=0.5"}
        with session.get(url, auth=auth, headers=accept, stream=True, timeout=TIMEOUT_S) as reply:
            if reply.status_code != requests.codes.ok:
                raise StatusError(url, reply)
            body = tempfile.SpooledTemporaryFile(CHUNK_BYTES)  # noqa: SIM115
            for chunk in reply.iter_content(CHUNK_BYTES):
                if not body.tell() and _is_web_page(reply, chunk):
                    raise InputError(
                        f"{shown(url)} gave a web page, such as a login page, in place of JSON "
                        f"or a log; {_LOG_IN}"
                    )
                body.write(chunk)
                if body.tell() > self._max_bytes:
                    raise InputError(f"{shown(url)} is {too_large(self._max_bytes)}")
        body.seek(0)
        with suppress(KeyError, ValueError):
            return Reply(body, parsedate_to_datetime(reply.headers["Last-Modified"]).timestamp())
        return Reply(body, None)


def as_json(data: bytes, url: str) -> Any:
    """An object store can hand out gzip, and not say so."""
    try:
        with decompressed(lambda: io.BytesIO(data)) as file:
            return json.load(file)
    except (ValueError, RecursionError, *READ_ERRORS) as error:
        raise InputError(f"{shown(url)} gave no JSON ({cause(error)}); {_LOG_IN}") from error


class _Session(requests.Session):
    def rebuild_auth(self, request: requests.PreparedRequest, reply: requests.Response) -> None:
        """On a redirect, requests would take a login from ~/.netrc for the new host."""
        if self.should_strip_auth(str(reply.request.url), str(request.url)):  # type: ignore[no-untyped-call]
            request.headers.pop("Authorization", None)


def _is_web_page(reply: requests.Response, start: bytes) -> bool:
    """Some servers call every file HTML, and a log's margin can start with `<`."""
    is_html = "html" in reply.headers.get("Content-Type", "")
    return bool(_WEB_PAGE.match(start)) or (is_html and start.lstrip().startswith(b"<"))


def _server(url: str) -> str:
    return re.split(r"(?<=[^:/])[/?#]", without_login(url))[0].lower()


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, StatusError):
        return error.code in (408, 429) or error.code >= 500
    return isinstance(error, _PASSING) and not isinstance(error, requests.exceptions.SSLError)


def _wait_s(state: tenacity.RetryCallState) -> float:
    """Twice as long each time, or as long as the server asks."""
    asked_s = getattr(state.outcome and state.outcome.exception(), "wait_s", 0)
    return min(max(FIRST_WAIT_S * 2.0 ** (state.attempt_number - 1), asked_s), _LONGEST_WAIT_S)


def _what_happened(error: BaseException) -> str:
    """The first cause has the plain words. The others quote the URL, secrets and all."""
    if isinstance(error, requests.exceptions.InvalidSchema):
        return "leads to an address that is not http or https, which is not followed"
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    if isinstance(error, TimeoutError):
        return f"timed out after {TIMEOUT_S} s"
    return f"cannot be fetched: {shown(cause(error))}"
