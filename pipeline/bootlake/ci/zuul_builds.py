"""List Zuul's builds through its API, and a build's files through its manifest.

A build whose manifest is not served has expired if it is over 36 hours old, and is otherwise asked
for again. It is a failed input if its job leaves no manifest, or if it gets 403 while it is new or
while the newest builds get that too.
"""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import IO, Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urljoin, urlsplit

from bootlake.ci import zuul
from bootlake.ci.build import time_in
from bootlake.ci.listing import (
    MOST_PAGES,
    NEW_FOR,
    ODD_REPLY_ERRORS,
    Contents,
    Listed,
    Listing,
    Search,
    ends_too_old,
    in_memory,
    too_many_pages,
    with_ids,
)
from bootlake.errors import InputError
from bootlake.read import web
from bootlake.read.files import EPOCH, InputFile, is_web, shown, without_login
from bootlake.schema import utc_now

Build = dict[str, Any]  # as the API has it

_PAGE_SIZE = 200
_PAGE_OF_NEW = 1000  # `idx_min` bounds the server's work, so one page can hold a whole night
_TRIED = 3  # of the newest builds, to see whether the server gives out any logs
# The API and the pages of the dashboard, with a tenant or white-labelled.
_ADDRESS = re.compile(
    r"(?P<root>[^?#]*?)(?:/(?P<api>api)(?:/tenant/(?P<of_api>[^/?#]+))?|/t/(?P<tenant>[^/?#]+))?"
    r"/(?:builds|(?P<kind>build|buildset)/(?P<uuid>[\w-]+)(?P<tab>/\w+|/log/[^?#]*)?"
    r"|job/(?P<job>[^/?#]+))/?(?:[?#].*)?"
)
_FOLDER = re.compile(
    rf"(?P<folder>[^?#]*?)(?:/|/index\.html|/{zuul.MANIFEST}|(?<=/[0-9a-f]{{32}}))"
)
_NAME_OF_A_FILE = re.compile(r"\.[A-Za-z]\w{0,3}$")
# With one of these filters a build is listed only once it has ended.
_BY_END = {"result", "exclude_result", "complete", "final", "held"}
_MAY_BE_PACKED = (zuul.JOB_OUTPUT, "job-output.json")  # by `zuul_log_compress`
_NO_MANIFEST = (
    "the job leaves no manifest, so its files cannot be listed; add the role "
    "generate-zuul-manifest to its post-run playbook, or download its logs and ingest the folder"
)


def listing(search: Search) -> Listing | None:
    """The builds that the address names, the newest first. None if it is no address of Zuul's."""
    url = without_login(search.url)
    client = web.Client(search.url, search.max_file_bytes)
    found = _ADDRESS.fullmatch(url)
    if found and not _is_of_files(found, client):
        return _Tenant(found, search).listing()
    if named := _FOLDER.fullmatch(url):
        folder = named["folder"]
    elif not re.search(r"[?#]|\.[^/]*$", url) and _has_manifest(url, client):
        folder = url
    else:
        return None
    return Listing([Listed(folder, partial(_named_contents, folder, client))])


def _is_of_files(found: re.Match[str], client: web.Client) -> bool:
    """A log server can have the paths of a white-labelled dashboard."""
    if found["api"] or found["tenant"]:
        return False
    if found["uuid"] and not re.fullmatch("[0-9a-f]{32}", found["uuid"]):
        return True
    if found["job"]:
        return bool(_NAME_OF_A_FILE.search(found["job"]))
    return bool(found["uuid"] and not found["tab"]) and _has_manifest(found[0].rstrip("/"), client)


def _has_manifest(folder: str, client: web.Client) -> bool:
    with suppress(InputError):
        return bool(_files(folder, f"{folder}/{zuul.MANIFEST}", client))
    return False


class _Tenant:
    def __init__(self, address: re.Match[str], search: Search) -> None:
        self._address, self._search = address, search
        root, name = address["root"], address["of_api"] or address["tenant"]
        self._api = f"{root}/api/tenant/{name}" if name else f"{root}/api"
        self._dashboard = f"{root}/t/{name}" if name else root
        api = web.api_with_token(f"{root}/api", "ZUUL_TOKEN")
        self._client = web.Client(search.url, search.max_file_bytes, api)
        self._builds: list[Build] = []
        self._has_logs: dict[str, bool] = {}  # by uuid, of the builds that were tried
        self._lock = threading.Lock()

    def listing(self) -> Listing:
        address = self._address
        filters = parse_qsl(urlsplit(address[0]).query)
        keys = {key for key, _ in filters}
        is_paged = not address["kind"] and not (address["api"] and "limit" in keys)
        if address["kind"]:
            builds = self._named(f"{self._api}/{address['kind']}/{address['uuid']}")
        elif is_paged:
            filters = [each for each in filters if each[0] not in ("skip", "limit")]
            filters += [("job_name", unquote(address["job"]))] if address["job"] else []
            builds = list(self._all_pages(filters))
        else:  # the user has asked the API for one page
            builds = self._page(filters)
        if self._search.only_newest and address["kind"] != "build":
            builds = _newest(builds)
        # A skipped build has never run.
        self._builds = [each for each in builds if each.get("result") != "SKIPPED"]
        listed = [
            Listed(
                f"{self._api}/build/{build['uuid']}",
                partial(self._contents, build),
                None if address["kind"] else partial(_started_at, build),
                self._facts(build),
                _number(build) if is_paged else None,
            )
            for build in self._builds
        ]
        return Listing(listed, timedelta(days=bool(keys & _BY_END)))

    def _named(self, url: str) -> list[Build]:
        reply = self._client.json(url)
        if self._address["kind"] == "build" or not isinstance(reply, dict):
            return _checked([reply], url)
        builds = _checked(reply.get("builds", None if "uuid" not in reply else []), url)
        builds.sort(key=lambda build: -(_number(build) or 0))
        return [{"pipeline": reply.get("pipeline")} | each for each in builds]

    def _page(self, query: list[tuple[str, Any]]) -> list[Build]:
        url = f"{self._api}/builds?{urlencode(query)}"
        return _checked(self._client.json(url), url)

    def _all_pages(self, filters: list[tuple[str, Any]]) -> Iterator[Build]:
        """By ids, which do not shift when a build arrives. `limit` has no cap on the server."""
        first, seen = self._search.first_number, set[str]()
        size = _PAGE_OF_NEW if first else _PAGE_SIZE
        bounds = {"limit": size} | ({"idx_min": first} if first else {})
        for _ in range(MOST_PAGES):
            query = [*(each for each in filters if each[0] not in bounds), *bounds.items()]
            url = f"{self._api}/builds?{urlencode(query)}"
            page = _checked(entries := self._client.json(url), url)
            new = [build for build in page if build["uuid"] not in seen]
            yield from new
            seen.update(build["uuid"] for build in new)
            lowest = next(filter(None, map(_number, reversed(page))), None)
            is_last = len(entries) < size or not new or not lowest or lowest <= (first or 1)
            if is_last or ends_too_old(list(map(_started_at, page)), self._search.since):
                return
            bounds["idx_max"] = (lowest or 0) - 1
        raise too_many_pages(self._search.url)

    def _folder(self, build: Build) -> str:
        if is_web(log_url := _log_url(build)):
            return log_url.removesuffix("index.html").rstrip("/")
        return f"{self._api}/build/{build['uuid']}"

    def _facts(self, build: Build) -> InputFile:
        log_url = _log_url(build)
        link = log_url if is_web(log_url) else f"{self._dashboard}/build/{build['uuid']}"
        said = build | {"log_url": link}
        return _facts(self._folder(build), said, _started_at(build) or utc_now())

    def _files(self, build: Build) -> list[InputFile]:
        folder = self._folder(build)
        manifest = urljoin(f"{folder}/", _manifest_url(build) or zuul.MANIFEST)
        return _files(folder, without_login(manifest), self._client)

    def _contents(self, build: Build) -> list[Contents]:
        folder, log_url = self._folder(build), _log_url(build)
        if not build.get("result"):  # its logs are uploaded last
            return [Contents(folder, [], is_running=True)]
        if not log_url or log_url.startswith("finger://"):  # its console, while it ran
            return [Contents(folder, [])]
        if not is_web(log_url):
            raise InputError(f"its log_url, {log_url}, is no http or https address to follow")
        warning = None
        if build.get("start_time") and not time_in(build, "start_time"):
            warning = f"its start_time, {build['start_time']!s:.40}, is no time, and is left out"
        try:
            return [Contents(folder, self._files(build), warning=warning)]
        except web.StatusError as error:
            return [self._without_manifest(build, error)]

    def _without_manifest(self, build: Build, error: web.StatusError) -> Contents:
        """S3 answers 403 for what is not there, too. Other builds show what the answer means."""
        is_forbidden = error.is_refusal and error.code == 403
        if not (error.is_gone or is_forbidden):
            raise error
        if "artifacts" in build and not _manifest_url(build):
            newer = self._builds[: self._builds.index(build)]
            newer = [each for each in newer if each.get("job_name") == build.get("job_name")]
            if build["result"] not in ("SUCCESS", "FAILURE"):  # it did not get to its upload
                is_forbidden = False
            elif not self._any_has_logs(newer):
                raise InputError(f"{_NO_MANIFEST} ({error})") from error
        is_new = (_started_at(build) or utc_now()) >= utc_now() - NEW_FOR
        if is_forbidden and (is_new or not self._any_has_logs(self._builds)):
            raise error
        if is_new:
            warning = f"{error}, though the build is new; the next ingest asks again"
            return Contents(self._folder(build), [], may_change=True, warning=warning)
        return Contents(self._folder(build), [], has_expired=True)

    def _any_has_logs(self, builds: list[Build]) -> bool:
        ended = [each for each in builds if each.get("result") and is_web(_log_url(each))]
        ended.sort(key=lambda build: not _manifest_url(build))
        with self._lock:
            for build in ended[:_TRIED]:
                if build["uuid"] not in self._has_logs:
                    self._has_logs[build["uuid"]] = False
                    with suppress(InputError, ValueError):
                        self._has_logs[build["uuid"]] = bool(self._files(build))
                if self._has_logs[build["uuid"]]:
                    return True
        return False


def _checked(entries: Any, url: str) -> list[Build]:
    def has_id(build: Build) -> object:
        return isinstance(build.get("uuid"), str) and re.fullmatch(r"[\w-]+", build["uuid"])

    return with_ids(entries, has_id, f"{shown(url)} gave JSON that does not describe Zuul's builds")


def _newest(builds: list[Build]) -> list[Build]:
    """Of each change, each job's last build of the last patchset, which on GitHub is a commit."""
    refs = [each["ref"] if isinstance(each.get("ref"), dict) else each for each in builds]
    changes = [repr((ref.get("project"), ref.get("change"))) for ref in refs]
    tested = [(change, str(ref.get("patchset"))) for change, ref in zip(changes, refs, strict=True)]
    last = dict(reversed(tested))
    for change, patchset in tested:  # the build of an older one can start later
        if patchset.isdecimal() and last[change].isdecimal() and int(patchset) > int(last[change]):
            last[change] = patchset
    found = dict[str, Build]()
    for build, ref, (change, patchset) in zip(builds, refs, tested, strict=True):
        if not ref.get("change"):
            found |= {} if zuul.api_result(build) == "RETRY" else {build["uuid"]: build}
        elif patchset == last[change]:
            found.setdefault(f"{change} {build.get('job_name')}", build)
    return list(found.values())


def _number(build: Build) -> int | None:
    number = build.get("_id")
    return number if isinstance(number, int) and number > 0 else None


def _started_at(build: Build) -> datetime | None:
    return time_in(build, "start_time", "end_time", "event_timestamp")


def _log_url(build: Build) -> str:
    return without_login(str(build.get("log_url") or ""))


def _manifest_url(build: Build) -> str | None:
    artifacts = build.get("artifacts")
    for artifact in artifacts if isinstance(artifacts, list) else ():
        match artifact:
            case {"url": str(url), "metadata": {"type": "zuul_manifest"}}:
                return url
    return None


def _named_contents(folder: str, client: web.Client) -> list[Contents]:
    try:
        manifest, *files = _files(folder, f"{folder}/{zuul.MANIFEST}", client)
    except web.StatusError as error:
        if not error.is_gone:
            raise
        hint = "if its manifest has another name, give the address of the build's page"
        raise InputError(f"{error}; {hint}") from error
    facts = _facts(folder, {"log_url": f"{folder}/"}, manifest.modified_at)
    return [Contents(folder, [manifest, facts, *files])]


def _facts(folder: str, build: Build, modified_at: datetime) -> InputFile:
    path = f"{folder}/{zuul.API_REPLY}"
    return in_memory(path, zuul.API_REPLY, json.dumps(build).encode(), modified_at)


def _files(folder: str, url: str, client: web.Client) -> list[InputFile]:
    """The manifest at `url`, under the usual name, and all that it lists."""
    with client.get(url, is_json=True).body as body:
        data = body.read()
    try:
        entries = list(_entries(web.as_json(data, url)["tree"], ""))
    except ODD_REPLY_ERRORS as error:
        raise InputError(f"{shown(url)} is no manifest of Zuul's") from error
    build, files, usual = folder.rpartition("/")[2], [], f"{folder}/{zuul.MANIFEST}"
    for name, size, mtime_ns in entries:
        own = f"{folder}/{quote(name, safe='/=@,:', errors='replace')}"
        opener = partial(_open, client, own, size, name in _MAY_BE_PACKED)
        files.append(InputFile(own, f"{build}/{name}", size, mtime_ns, opener))
    newest = max((file.modified_at for file in files), default=EPOCH)
    others = (file for file in files if file.path not in (url, usual))
    return [in_memory(usual, zuul.MANIFEST, data, newest), *others]


def _entries(tree: list[Any], below: str) -> Iterator[tuple[str, int, int]]:
    """Name, size and time. No name may lead out of the folder."""
    for node in tree:
        name = node["name"]
        if "/" in name or name in ("", ".", ".."):
            continue
        if "children" in node:
            yield from _entries(node["children"] or [], f"{below}{name}/")
        else:
            yield (
                below + name,
                int(node.get("size") or 0),
                int(node.get("last_modified") or 0) * 10**9,
            )


def _open(client: web.Client, url: str, size: int, may_be_packed: bool) -> IO[bytes]:
    try:
        return client.get(url, promised_bytes=size).body
    except web.StatusError as error:
        if may_be_packed and (error.is_gone or error.is_refusal):
            with suppress(web.StatusError):
                return client.get(f"{url}.gz", promised_bytes=size).body
        raise
