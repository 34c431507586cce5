"""List Prow's builds in its bucket.

A build has ended when it has a `finished.json` or a final state, or has had no new file for three
days. An aborted one uploads its logs after its end, so it is fetched again until it has been quiet
for 36 hours.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, partial
from urllib.parse import unquote

from bootlake.ci import prow
from bootlake.ci.build import Facts
from bootlake.ci.listing import NEW_FOR, ODD_REPLY_ERRORS, Contents, Listed, Listing, Search
from bootlake.errors import InputError
from bootlake.read import remote
from bootlake.read.compression import decompressed
from bootlake.read.content import READ_ERRORS
from bootlake.schema import utc_now

_SIDECARS = {sidecar.name: sidecar for sidecar in prow.SIDECARS}
_LINK = re.compile(r"([0-9]+)\.txt")
_LATEST = "latest-build.txt"
_LOOKED_INTO = 3  # of the newest numbered folders, to see whether they are builds
_LAG = timedelta(hours=6)  # a build gets its id before its pod has a node, and its folder after
_LOST_AFTER = timedelta(days=3)  # with no new file, a build that shows no end will show none
# The viewer and the job history, and gcsweb. A file there is fetched as from any web server.
_PAGE = re.compile(
    r"(?i:https?)://[^/?#]+(?:(?:/[^?#]*?)?/(?:view|job-history)/(?P<storage>gs|gcs|s3)/"
    r"|/(?P<of_gcsweb>gcs|s3(?=/[^/]+/(?:pr-)?logs/))/(?![^?#]*\.[A-Za-z]\w{0,3}(?:[?#]|$)))"
    r"(?P<path>[^?#]+).*"
)


def in_bucket(url: str) -> str:
    """The folder that one of Prow's pages shows. Any other URL stays as it is."""
    if not (found := _PAGE.fullmatch(url)):
        return url
    scheme = "s3" if "s3" in (found["storage"], found["of_gcsweb"]) else "gs"
    return f"{scheme}://{unquote(found['path']).rstrip('/')}"


def listing(search: Search) -> Listing | None:
    """The builds of a job's folder, the newest first, or one build. None for any other prefix."""
    url = search.url.rstrip("/")
    names = remote.names_in(url, _first_name(url, search.first_number))
    if not _SIDECARS.keys().isdisjoint(names):
        # In S3, all files of a build that is named are read, as those of any prefix.
        return Listing([Listed(url, partial(_contents, url))]) if remote.is_google(url) else None
    if "/pr-logs/directory/" in url:
        links = sorted(filter(None, map(_LINK.fullmatch, names)), key=lambda link: -int(link[1]))
        builds = [_linked(f"{url}/{link[0]}", int(link[1])) for link in links]
        return Listing(builds, _LAG) if builds else None
    numbers = sorted(filter(re.compile("[0-9]+").fullmatch, names), key=int, reverse=True)
    folders = {f"{url}/{number}": int(number) for number in numbers}
    newest = list(folders)[:_LOOKED_INTO]
    has_builds = (remote.names_in(folder) & _SIDECARS.keys() for folder in newest)
    if not (search.first_number or _LATEST in names or any(has_builds)):
        return None
    builds = [
        Listed(each, partial(_contents, each), partial(_started_at, each), number=number)
        for each, number in folders.items()
    ]
    return Listing(builds, _LAG)


def _first_name(url: str, number: int | None) -> str:
    """Where a listing can start. A bucket sorts names as text, so 100 comes before 99."""
    first = str(number or "")
    if len(first) < 4 or first.startswith("9"):
        return ""
    with suppress(OSError):
        latest = _text(f"{url}/{_LATEST}")
        if len(latest) != len(first) or latest < first:
            return ""
    return first


def _text(url: str) -> str:
    with decompressed(partial(remote.small_object, url)) as file:
        return file.read(4096).decode(errors="replace").strip()


def _linked(link: str, number: int) -> Listed:
    """A presubmit job has an object for each build, which holds the address of its folder.

    The bucket that it names may have been renamed since. Like Prow's viewer, this ignores it.
    """

    @cache
    def folder() -> str:
        if not (found := re.fullmatch(r"(?:gs|s3)://[\w.-]+/([!-~]+?)/?", _text(link))):
            raise InputError(f"{link} holds no address in a bucket, and is not followed")
        return "/".join([*link.split("/")[:3], found[1]])

    return Listed(
        link,
        lambda: _contents(folder()),
        lambda: _started_at(folder()) or remote.find(link)[0].modified_at,
        number=number,
    )


def _started_at(folder: str) -> datetime | None:
    facts = (_facts(folder, name) for name in ("started.json", "prowjob.json", "finished.json"))
    return next(filter(None, (each.started_at or each.finished_at for each in facts)), None)


def _facts(folder: str, name: str) -> Facts:
    """The ingest warns of a damaged sidecar."""
    with (
        suppress(FileNotFoundError),
        remote.small_object(f"{folder}/{name}") as stored,
        suppress(InputError, *READ_ERRORS, *ODD_REPLY_ERRORS),  # only once it is fetched
        decompressed(lambda: stored) as file,
    ):
        return _SIDECARS[name].read(file)
    return Facts()


def _contents(folder: str) -> list[Contents]:
    """`finished.json` is written last, except on an abort. A lost pod may get only a state."""
    try:
        files = remote.find(folder)
    except remote.NotFoundError:
        return [Contents(folder, [], is_running=True)]
    names = {file.name for file in files}
    teller = next((name for name in ("finished.json", "prowjob.json") if name in names), None)
    result = _facts(folder, teller).labels.get("result") if teller else None
    quiet_for = utc_now() - max((file.modified_at for file in files), default=utc_now())
    has_ended = bool(result) or teller == "finished.json" or quiet_for > _LOST_AFTER
    may_change = (result == "ABORTED" or teller != "finished.json") and quiet_for < NEW_FOR
    for file in files:
        file.name = f"{folder.rpartition('/')[2]}/{file.name}"
    return [Contents(folder, files, is_running=not has_ended, may_change=may_change)]
