"""List Prow's builds in its bucket."""

import re
from datetime import datetime
from functools import cache, partial

from bootlake.ci import prow
from bootlake.ci.build import Facts
from bootlake.ci.listing import Contents, Listed
from bootlake.errors import InputError
from bootlake.read import remote
from bootlake.read.compression import decompressed

_SIDECARS = {sidecar.name: sidecar for sidecar in prow.SIDECARS}
_LINK = re.compile(r"(\d+)\.txt")
_LOOKED_INTO = 3  # of the newest numbered folders, to see whether they are builds


def listed(url: str) -> list[Listed] | None:
    """The builds of a job's folder, the newest first, or one build. None for any other prefix."""
    url = url.rstrip("/")
    names = remote.names_in(url)
    if not _SIDECARS.keys().isdisjoint(names):
        return [Listed(url, partial(_contents, url))]
    if "/pr-logs/directory/" in url:
        links = sorted(filter(None, map(_LINK.fullmatch, names)), key=lambda link: -int(link[1]))
        return [_linked(f"{url}/{link[0]}") for link in links] or None
    numbers = sorted(filter(str.isdecimal, names), key=int, reverse=True)
    folders = [f"{url}/{number}" for number in numbers]
    has_builds = (remote.names_in(folder) & _SIDECARS.keys() for folder in folders[:_LOOKED_INTO])
    if "latest-build.txt" not in names and not any(has_builds):
        return None
    return [Listed(each, partial(_contents, each), partial(_started_at, each)) for each in folders]


def _linked(link: str) -> Listed:
    """A presubmit job has an object for each build, which holds the address of its folder."""

    @cache
    def folder() -> str:
        with decompressed(partial(remote.small_object, link)) as file:
            address = file.read(4096).decode(errors="replace").strip().rstrip("/")
        if not re.fullmatch(r"gs://[\w.-]+/[!-~]+", address):
            raise InputError(f"{link} holds no gs:// address, and is not followed")
        return address

    return Listed(
        link,
        lambda: _contents(folder()),
        lambda: _started_at(folder()) or remote.find(link)[0].modified_at,
    )


def _started_at(folder: str) -> datetime | None:
    facts = (_facts(folder, name) for name in ("started.json", "prowjob.json", "finished.json"))
    return next(filter(None, (each.started_at or each.finished_at for each in facts)), None)


def _facts(folder: str, name: str) -> Facts:
    try:
        with decompressed(partial(remote.small_object, f"{folder}/{name}")) as file:
            return _SIDECARS[name].read(file)
    except (FileNotFoundError, ValueError, TypeError, AttributeError, KeyError):
        return Facts()  # the ingest warns of a damaged sidecar


def _contents(folder: str) -> Contents:
    """`finished.json` is written last. A build whose pod was lost may get only a final state."""
    try:
        files = remote.find(folder)
    except remote.NotFoundError:
        return Contents(folder, [], is_running=True)
    names = {file.name for file in files}
    has_ended = "finished.json" in names or (
        "prowjob.json" in names and bool(_facts(folder, "prowjob.json").labels.get("result"))
    )
    for file in files:
        file.name = f"{folder.rpartition('/')[2]}/{file.name}"
    return Contents(folder, files, is_running=not has_ended)
