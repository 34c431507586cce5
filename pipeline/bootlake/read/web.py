"""Files on a web server. Each request is bounded in time and in size."""

import io
import json
import os
import re
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import IO, Any, NamedTuple

import requests
import tenacity
from urllib3.exceptions import HTTPError, ProtocolError, ReadTimeoutError

from bootlake.errors import InputError, cause
from bootlake.read.compression import MAGIC, decompressed
from bootlake.read.content import CHUNK_BYTES, READ_ERRORS, too_large
from bootlake.read.files import deadline_s, is_web, login_in, shown, without_login

ATTEMPTS, FIRST_WAIT_S = 5, 0.5
_LAST_ATTEMPT_S = 80  # none starts later than this after the first
_LONGEST_WAIT_S = 60  # a server that asks for more is left alone until the next ingest
# After so many failures of a server in a row, each file gets one attempt, or a night is too short.
# After so many that ran out of time, it gets none.
_GIVE_UP_AFTER = 16
_MAX_JSON_MIB = 64
_READ_BYTES = 64 << 10
_STILL_LOADING = 422  # as Zuul says of a tenant, for minutes
_WEB_PAGE = re.compile(
    rb"(?i)\s*+(?:\xef\xbb\xbf)?\s*+<(?:!--|\?xml|!doctype html|html|head|body|form)"
)
_LOG_IN = "if it needs a login, put a user and a password in the URL or in ~/.netrc"


class StatusError(InputError):
    def __init__(self, url: str, reply: requests.Response, how_to_log_in: str) -> None:
        self.code, self.wait_s = reply.status_code, _asked_wait_s(reply.headers)
        if self.code == requests.codes.forbidden and not self.wait_s:
            # GitHub's limit on bursts can show only in its words.
            with suppress(HTTPError, OSError):
                is_limit = b"secondary rate limit" in reply.raw.read(1000, decode_content=True)
                self.wait_s = _LONGEST_WAIT_S * is_limit
        self.is_refusal = self.code in (401, 403) and not self.wait_s
        hint = f"; {how_to_log_in}" if self.is_refusal else ""
        if self.wait_s > _LONGEST_WAIT_S:
            hint = f"; its rate limit lasts {self.wait_s / 60:.0f} min, and the next ingest goes on"
        super().__init__(f"{shown(url)} gave HTTP {self.code} {reply.reason}{hint}")

    @property
    def is_gone(self) -> bool:
        return self.code in (404, 410)


class _ShortError(InputError):
    """With no `Content-Length`, a broken connection looks like the end of a reply."""


_PASSING = (
    *(requests.ConnectionError, ProtocolError, _ShortError),
    *(requests.Timeout, ReadTimeoutError, TimeoutError),
)


class Api(NamedTuple):
    """The addresses that get a token."""

    root: str
    headers: Callable[[], Mapping[str, str]]
    how_to_log_in: str
    is_storage: bool = False  # then a file is taken as it is stored, whatever it looks like

    def has(self, url: str) -> bool:
        return url.startswith(f"{self.root}/")


def api_with_token(root: str, variable: str) -> Api:
    token = os.environ.get(variable, "").strip()
    if not re.fullmatch("[!-~]*", token):  # the library's own error would quote it
        raise InputError(f"{variable} has a space or another character that no token has")
    if not token:
        return Api(root, dict, f"if it needs a login, put a token in {variable}")
    headers = {"Authorization": f"Bearer {token}"}
    return Api(root, lambda: headers, f"see whether {variable} is valid, and may read this")


class Reply(NamedTuple):
    body: IO[bytes]
    modified_s: float | None  # as a Unix time
    next_page: str | None
    is_part: bool


class Client:
    """Fetches what one URL of the user's leads to.

    Only that URL's server gets the user's login, and only the `api` gets its token.
    """

    def __init__(self, url: str, max_bytes: int, api: Api | None = None) -> None:
        self._server, self._login, self._max_bytes = _server(url), login_in(url), max_bytes
        self._api = api
        self._idle = list[_Session]()
        self._failures, self._timeouts = Counter[str](), Counter[str]()  # by server, in a row
        self._left_alone = dict[str, str]()  # by server, why

    def json(self, url: str) -> Any:
        with self.get(url, is_json=True).body as body:
            return as_json(body.read(), url)

    def get(
        self, url: str, *, is_json: bool = False, promised_bytes: int = 0, part: range | None = None
    ) -> Reply:
        """Raises `InputError`, which names the URL, once further attempts seem of no use."""
        if not is_web(url):
            raise InputError(f"{shown(url)} is no http or https address, and is not followed")
        server = _server(url)
        if why := self._left_alone.get(server):
            raise InputError(f"it was not asked for, because {why}")
        attempts = ATTEMPTS if self._failures[server] < _GIVE_UP_AFTER else 1
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            stop=partial(_is_enough, attempts),
            wait=_wait_s,
            reraise=True,
        )
        headers = {"Accept": "application/json, text/plain, */*;q=0.5", "Accept-Encoding": "gzip"}
        headers |= {"Range": f"bytes={part.start}-{part.stop - 1}"} if part else {}
        try:
            reply = retrying(self._attempt, without_login(url), headers, is_json, promised_bytes)
        except (InputError, OSError, ValueError, HTTPError) as error:
            raise self._failure(url, error) from error
        self._failures[server] = self._timeouts[server] = 0
        return reply

    def _failure(self, url: str, error: Exception) -> InputError:
        server, first = _server(url), _first_cause(error)
        failure = error if isinstance(error, InputError) else _in_plain_words(url, error)
        self._failures[server] += _may_pass(error)
        self._timeouts[server] += isinstance(first, TimeoutError)
        if (
            self._timeouts[server] >= _GIVE_UP_AFTER
            or getattr(error, "wait_s", 0) >= _LONGEST_WAIT_S
        ):
            self._left_alone[server] = str(failure)
        return failure

    def _attempt(
        self, url: str, headers: dict[str, str], is_json: bool, promised_bytes: int
    ) -> Reply:
        try:
            session = self._idle.pop()
        except IndexError:
            session = _Session(self._api)
        session.cookies.clear()
        api = self._api if self._api and self._api.has(url) else None
        token = api.headers() if api else {}
        # With no `auth` at all, requests would look into ~/.netrc.
        has_login = _server(url) == self._server and not token
        auth = self._login if has_login else lambda request: request
        request = partial(
            session.get, url, auth=auth, headers=headers | dict(token), timeout=deadline_s(0)
        )
        is_as_stored = bool(api and api.is_storage) and not is_json
        limit = self._max_bytes, InputError(f"{shown(url)} is {too_large(self._max_bytes)}")
        if is_json:
            limit = _MAX_JSON_MIB << 20, _too_much_json(url)
        elif is_as_stored:  # it may have grown, or be unpacked by a proxy
            too_much = InputError(f"{shown(url)} gave far more bytes than it is listed with")
            limit = self._max_bytes + 100 * promised_bytes, too_much
        download = _Download(
            url, request, api.how_to_log_in if api else _LOG_IN, is_as_stored, *limit
        )
        try:
            reply = download.result()
        finally:
            if not download.is_alive():
                self._idle.append(session)
        if download.size < promised_bytes and not self._is_whole_if_unpacked(reply, promised_bytes):
            raise _ShortError(
                f"{shown(url)} gave {download.size:,} of the {promised_bytes:,} bytes that it is "
                "listed with"
            )
        return reply

    def _is_whole_if_unpacked(self, reply: Reply, promised_bytes: int) -> bool:
        """A file can be compressed after it was listed."""
        size = 0
        with suppress(InputError, *READ_ERRORS):
            is_packed = reply.body.read(16).startswith(MAGIC)
            reply.body.seek(0)
            with decompressed(lambda: _left_open(reply.body)) as file:
                while is_packed and size <= self._max_bytes and (data := file.read(CHUNK_BYTES)):
                    size += len(data)
            reply.body.seek(0)
            return size >= promised_bytes
        return False


def as_json(data: bytes, url: str) -> Any:
    """An object store can hand out gzip, and not say so."""
    try:
        with decompressed(lambda: io.BytesIO(data)) as file:
            if len(data := file.read((_MAX_JSON_MIB << 20) + 1)) > _MAX_JSON_MIB << 20:
                raise _too_much_json(url)
        return json.loads(data)
    except (ValueError, RecursionError, *READ_ERRORS) as error:
        raise InputError(f"{shown(url)} gave no JSON ({cause(error)}); {_LOG_IN}") from error


class _Download(threading.Thread):
    """A socket's timeout is for each read. So the whole reply is waited for from another thread."""

    def __init__(
        self,
        url: str,
        request: Callable[..., requests.Response],
        how_to_log_in: str,
        is_as_stored: bool,
        max_bytes: int,
        if_larger: InputError,
    ) -> None:
        super().__init__(daemon=True)
        self._url, self._request = url, request
        self._how_to_log_in, self._is_as_stored = how_to_log_in, is_as_stored
        self._max_bytes, self._if_larger = max_bytes, if_larger
        self._response: requests.Response | None = None
        self._outcome: Reply | BaseException = TimeoutError()
        self.size = 0

    def result(self) -> Reply:
        started = time.monotonic()
        self.start()
        while self.is_alive():
            if time.monotonic() - started > deadline_s(self.size):
                self._max_bytes = 0
                with suppress(AttributeError, ValueError, RuntimeError, OSError):
                    self._response.raw.shutdown()  # type: ignore[union-attr]
                raise TimeoutError
            self.join(0.1)  # with polars' handler for Ctrl-C, only a wait that ends lets it through
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        return self._outcome

    def run(self) -> None:
        try:
            with self._request(stream=True) as self._response:
                self._outcome = self._read(self._response)
        except BaseException as error:
            self._outcome = error

    def _read(self, response: requests.Response) -> Reply:
        is_part = response.status_code == requests.codes.partial_content
        if response.status_code != requests.codes.ok and not (
            is_part and "Range" in response.request.headers
        ):
            raise StatusError(self._url, response, self._how_to_log_in)
        may_be_markup = self._url.endswith(".xml") or self._is_as_stored
        body = tempfile.SpooledTemporaryFile(CHUNK_BYTES)  # noqa: SIM115
        for chunk in response.raw.stream(_READ_BYTES, decode_content=not self._is_as_stored):
            if not self.size and not may_be_markup and _is_web_page(response, chunk):
                raise InputError(
                    f"{shown(self._url)} gave a web page, such as a login page, in place of JSON "
                    f"or a log; {self._how_to_log_in}"
                )
            self.size += body.write(chunk)
            if self.size > self._max_bytes:
                raise self._if_larger
        body.seek(0)
        modified_s = None
        with suppress(KeyError, ValueError, OverflowError):
            modified_s = parsedate_to_datetime(response.headers["Last-Modified"]).timestamp()
        return Reply(body, modified_s, response.links.get("next", {}).get("url"), is_part)


class _Session(requests.Session):
    def __init__(self, api: Api | None) -> None:
        super().__init__()
        self._api = api

    def get_redirect_target(self, reply: requests.Response) -> str | None:
        """The library would read a redirect's body into memory, whatever its size."""
        if reply.is_redirect:
            reply.close()
        return super().get_redirect_target(reply)

    def rebuild_proxies(self, request: requests.PreparedRequest, proxies: Any) -> Any:
        """The library would keep the first host's proxy, whatever `NO_PROXY` says of the next."""
        return super().rebuild_proxies(request, {})  # type: ignore[no-untyped-call]

    def rebuild_auth(self, request: requests.PreparedRequest, reply: requests.Response) -> None:
        """On a redirect, requests would take a login from ~/.netrc for the new host."""
        old, new = str(reply.request.url), str(request.url)
        is_token = str(request.headers.get("Authorization")).startswith("Bearer ")
        leaves_api = is_token and not (self._api and self._api.has(new))
        if leaves_api or self.should_strip_auth(old, new):  # type: ignore[no-untyped-call]
            request.headers.pop("Authorization", None)


def _left_open(file: IO[bytes]) -> IO[bytes]:
    return open(file.fileno(), "rb", buffering=0, closefd=False)


def _too_much_json(url: str) -> InputError:
    return InputError(f"{shown(url)} gave more than {_MAX_JSON_MIB} MiB, the limit for JSON")


def _is_web_page(reply: requests.Response, start: bytes) -> bool:
    """Some servers call every file HTML, and a log's margin can start with `<`."""
    is_html = "html" in reply.headers.get("Content-Type", "")
    return bool(_WEB_PAGE.match(start)) or (is_html and start.lstrip().startswith(b"<"))


def _server(url: str) -> str:
    return re.split(r"(?<=[^:/])[/?#]", without_login(url))[0].lower()


def _asked_wait_s(headers: Mapping[str, str]) -> float:
    """By `Retry-After`, or as GitHub says that its rate limit is used up."""
    if re.fullmatch("[0-9]{1,9}", wait := headers.get("Retry-After", "")):
        return max(int(wait), FIRST_WAIT_S)
    reset = headers.get("X-RateLimit-Reset", "")
    if headers.get("X-RateLimit-Remaining") == "0" and re.fullmatch("[0-9]{1,11}", reset):
        return max(int(reset) - time.time(), 0) + 1
    return 0


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, StatusError):
        is_limited = error.code == requests.codes.forbidden and not error.is_refusal
        is_passing = is_limited or error.code in (408, _STILL_LOADING, 429) or error.code >= 500
        return is_passing and error.wait_s <= _LONGEST_WAIT_S
    return isinstance(error, _PASSING) and not isinstance(error, requests.exceptions.SSLError)


def _is_enough(attempts: int, state: tenacity.RetryCallState) -> bool:
    is_loading = getattr(state.outcome and state.outcome.exception(), "code", 0) == _STILL_LOADING
    is_late = (state.seconds_since_start or 0) + state.upcoming_sleep > _LAST_ATTEMPT_S
    return is_late or state.attempt_number >= attempts + 3 * is_loading


def _wait_s(state: tenacity.RetryCallState) -> float:
    """Twice as long each time, or as long as the server asks."""
    asked_s = getattr(state.outcome and state.outcome.exception(), "wait_s", 0)
    return max(FIRST_WAIT_S * 2.0 ** (state.attempt_number - 1), asked_s)


def _first_cause(error: BaseException) -> BaseException:
    while (earlier := error.__cause__ or error.__context__) and earlier is not error:
        error = earlier
    return error


def _in_plain_words(url: str, error: BaseException) -> InputError:
    """The first cause has them. The others quote the URL, secrets and all."""
    what = f"cannot be fetched: {shown(cause(_first_cause(error)))}"
    if isinstance(error, requests.exceptions.InvalidSchema):
        what = "leads to an address that is not http or https, which is not followed"
    elif isinstance(_first_cause(error), TimeoutError):
        what = f"timed out: it took more than {deadline_s(0):g} s, and came too slowly to wait for"
    return InputError(f"{shown(url)} {what}")
