"""List Zuul's builds through its API, and a build's files through its manifest."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import IO, Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from bootlake.ci import zuul
from bootlake.ci.build import from_text
from bootlake.ci.listing import Contents, Listed, in_memory
from bootlake.errors import InputError
from bootlake.read import web
from bootlake.read.files import EPOCH, InputFile, is_web, shown, without_login
from bootlake.schema import utc_now

_PAGE_SIZE = 200
_NO_LOG_EXPIRES_IN = timedelta(hours=36)  # so each build gets a second night
# The API, with or without a tenant, and the pages of the dashboard.
_BUILDS = re.compile(
    r"(?P<root>[^?#]*?)/(?:(?:api/tenant|t)/(?P<tenant>[^/?#]+)|api)"
    r"/(?:builds|build/(?P<uuid>\w+)(?:/\w+)?)/?(?:[?#].*)?"
)
_FOLDER = re.compile(
    rf"(?P<folder>[^?#]*?)(?:/|/index\.html|/{zuul.MANIFEST}|(?<=/[0-9a-f]{{32}}))"
)


def listed(url: str, client: web.Client, since: datetime) -> list[Listed] | None:
    """The builds that `url` names, the newest first. None if it is no address of Zuul's."""
    url = without_login(url)
    if found := _BUILDS.fullmatch(url):
        tenant = f"/{found['tenant']}" if found["tenant"] else ""
        api = f"{found['root']}/api{tenant and '/tenant'}{tenant}"
        page = f"{found['root']}{tenant and '/t'}{tenant}/build"
        if found["uuid"]:
            own = f"{api}/build/{found['uuid']}"
            (build,) = _checked([client.json(own)], own)
            return [_listed(build, api, page, client)._replace(started_at=None)]
        builds = _builds(f"{api}/builds", parse_qsl(urlsplit(url).query), client, since)
        # A skipped build has never run.
        return [_listed(b, api, page, client) for b in builds if b.get("result") != "SKIPPED"]
    if found := _FOLDER.fullmatch(url):
        return [Listed(found["folder"], partial(_named_contents, found["folder"], client))]
    return None


def _builds(
    url: str, query: list[tuple[str, str]], client: web.Client, since: datetime
) -> Iterator[dict[str, Any]]:
    """A build that arrives meanwhile shifts the pages, which repeats one and loses none."""
    if any(key == "limit" for key, _ in query):  # the user has asked for one page
        own = f"{url}?{urlencode(query)}"
        yield from (build for build in _checked(client.json(own), own) if _is_since(build, since))
        return
    filters = [(key, value) for key, value in query if key != "skip"]
    seen, skip = set[str](), 0
    while True:
        own = f"{url}?{urlencode([*filters, ('limit', _PAGE_SIZE), ('skip', skip)])}"
        page = _checked(client.json(own), own)
        new = [build for build in page if build["uuid"] not in seen]
        yield from (build for build in new if _is_since(build, since))
        if not new or not _is_since(page[-1], since):
            return
        seen.update(build["uuid"] for build in new)
        skip += len(page)


def _checked(builds: Any, url: str) -> list[dict[str, Any]]:
    if isinstance(builds, list) and all(
        isinstance(build, dict) and re.fullmatch(r"[\w-]+", str(build.get("uuid") or ""))
        for build in builds
    ):
        return builds
    raise InputError(f"{shown(url)} gave JSON that does not describe Zuul's builds")


def _started_at(build: dict[str, Any]) -> datetime | None:
    with suppress(ValueError, TypeError):
        return from_text(
            build.get("start_time") or build.get("end_time") or build.get("event_timestamp")
        )
    return None


def _is_since(build: dict[str, Any], since: datetime) -> bool:
    return (_started_at(build) or since) >= since


def _listed(build: dict[str, Any], api: str, page: str, client: web.Client) -> Listed:
    uuid, log_url = build["uuid"], without_login(str(build.get("log_url") or ""))
    url = f"{api}/build/{uuid}"
    folder = log_url.removesuffix("index.html").rstrip("/") if is_web(log_url) else url
    said = build | {"log_url": log_url if is_web(log_url) else f"{page}/{uuid}"}
    started_at = _started_at(build)
    facts = _facts(folder, said, started_at or utc_now())

    def contents() -> Contents:
        if not build.get("result"):  # its logs are uploaded last
            return Contents(folder, [], is_running=True)
        if not log_url:
            return Contents(folder, [])
        if not is_web(log_url):
            raise InputError(f"its log_url, {log_url}, is no http or https address to follow")
        try:
            files = _files(folder, client)
        except web.StatusError as error:
            if not error.is_gone:
                raise
            if _is_since(build, utc_now() - _NO_LOG_EXPIRES_IN):
                warning = f"{error}, though the build is new; the next ingest asks again"
                return Contents(folder, [], may_change=True, warning=warning)
            return Contents(folder, [], has_expired=True)
        return Contents(folder, files)

    return Listed(url, contents, lambda: started_at, facts)


def _named_contents(folder: str, client: web.Client) -> Contents:
    manifest, *files = _files(folder, client)
    facts = _facts(folder, {"log_url": f"{folder}/"}, manifest.modified_at)
    return Contents(folder, [manifest, facts, *files])


def _facts(folder: str, build: dict[str, Any], modified_at: datetime) -> InputFile:
    path = f"{folder}/{zuul.API_REPLY}"
    return in_memory(path, zuul.API_REPLY, json.dumps(build).encode(), modified_at)


def _files(folder: str, client: web.Client) -> list[InputFile]:
    """The manifest, and all that it lists."""
    url = f"{folder}/{zuul.MANIFEST}"
    with client.get(url).body as body:
        data = body.read()
    try:
        entries = list(_entries(web.as_json(data, url)["tree"], ""))
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{url} is no manifest of Zuul's") from error
    build, files = folder.rpartition("/")[2], []
    for name, size, mtime_ns in entries:
        own = f"{folder}/{quote(name, safe='/=@,:', errors='replace')}"
        opener = partial(_open, client, own)
        files.append(InputFile(own, f"{build}/{name}", size, mtime_ns, opener))
    newest = max((file.modified_at for file in files), default=EPOCH)
    return [in_memory(url, zuul.MANIFEST, data, newest), *(f for f in files if f.path != url)]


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


def _open(client: web.Client, url: str) -> IO[bytes]:
    return client.get(url).body
