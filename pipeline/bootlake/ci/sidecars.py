"""Find the sidecars of the build that a log belongs to, and read them."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from bootlake.ci import any_ci, github, prow, zuul
from bootlake.ci.build import Build, Facts
from bootlake.errors import InputError
from bootlake.read import local
from bootlake.read.compression import decompressed
from bootlake.read.files import InputFile

_MAX_TEXT_CHARS = 2000
# The first to give a fact is believed.
_KNOWN = (*github.SIDECARS, *any_ci.SIDECARS, *prow.SIDECARS, *zuul.SIDECARS)
_MARKS_OF_A_BUILD = {sidecar.name for sidecar in _KNOWN if sidecar.marks_build}
NAMES = tuple(f"/{sidecar.name}{suffix}" for sidecar in _KNOWN for suffix in ("", ".gz"))

Sidecars = dict[str, InputFile]  # by name, all of one build


class Index:
    """The sidecars among some files, by folder."""

    def __init__(self, files: Iterable[InputFile]) -> None:
        self._folders: dict[str, Sidecars] = {}
        for file in files:
            if file.path.endswith(NAMES):
                folder, name = _split(file.path)
                here = self._folders.setdefault(folder, {})
                if name not in here or not file.path.endswith(".gz"):
                    here[name] = file

    @property
    def folders(self) -> list[str]:
        return list(self._folders)

    def of(self, path: str) -> Sidecars:
        """An OpenShift step has a `finished.json` too, so the nearest is not always the job's."""
        outermost: Sidecars = {}
        while self._folders and (path := path.rpartition("/")[0]):
            here = self._folders.get(path, {})
            if here.keys() & _MARKS_OF_A_BUILD:
                return here
            outermost = here or outermost
        return outermost


def above(paths: Iterable[str]) -> list[InputFile]:
    """The sidecars in the folders that hold local paths: users often give only `artifacts/`."""
    folders = set()
    for path in map(os.path.abspath, paths):
        while (path := os.path.dirname(path)) not in folders:
            folders.add(path)
    found = []
    for candidate in (folder.rstrip("/") + name for folder in folders for name in NAMES):
        with suppress(OSError):
            found.append(local.file_at(candidate, "", os.stat(candidate)))
    return found


def of_member(inner: Sidecars, outer: Sidecars) -> Sidecars:
    """In an archive that has its own, and lies beside others. An artifact is always its job's."""
    if github.JOB in outer:
        return outer | {name: file for name, file in inner.items() if name == any_ci.NAME}
    return inner or outer


def folder_of(sidecars: Sidecars) -> str | None:
    return next((_split(file.path)[0] for file in sidecars.values()), None)


def read(sidecars: Sidecars) -> Build:
    """One that cannot be read costs only its own facts."""
    if (folder := folder_of(sidecars)) is None:
        return Build()
    said, damage = {}, {}
    for sidecar in (each for each in _KNOWN if each.name in sidecars):
        file, facts = sidecars[sidecar.name], Facts()
        try:
            with decompressed(file.open) as opened:
                facts = _cleaned(sidecar.read(opened))
        except Exception as error:  # any shape of JSON or YAML can stand under these names
            why = error if isinstance(error, InputError) else type(error).__name__
            damage[file.path] = (
                f"the sidecar {sidecar.name} cannot be read ({why}), "
                "so its build lacks what it says"
            )
        said[sidecar.name] = facts._replace(modified_at=file.modified_at, size=file.size)
    return replace(merged(folder, said), damage=damage)


def merged(folder: str, said: Mapping[str, Facts]) -> Build:
    """Where no sidecar names the build, its folder may."""
    build = Build(folder, dict(said))
    for sidecar in _KNOWN:
        build.add(said.get(sidecar.name, Facts()))
    for system in (prow, zuul, any_ci):
        is_present = any(each.name in said for each in system.SIDECARS)
        if system is any_ci:  # its pattern fits any folder
            is_present = not said.get(any_ci.NAME, Facts()).says_nothing
        if is_present and "build" not in build.labels and (named := system.FOLDER.search(folder)):
            build.add(Facts(named.groupdict()))
    return build


def _cleaned(facts: Facts) -> Facts:
    def time(moment: datetime | None) -> datetime | None:
        return moment if moment and 2000 <= moment.year < 2100 else None

    return facts._replace(
        labels={key: text for key, value in facts.labels.items() if (text := _text(value))},
        revision=_text(facts.revision),
        url=_text(facts.url),
        started_at=time(facts.started_at),
        finished_at=time(facts.finished_at),
    )


def _text(value: object) -> str | None:
    """JSON can hold a NUL or half a character, and Parquet cannot. A list can be of any size."""
    text = str(value or "")[:_MAX_TEXT_CHARS] if isinstance(value, str | int | float) else ""
    return text.replace("\0", "").encode(errors="replace").decode() or None


def _split(path: str) -> tuple[str, str]:
    """A sidecar's folder, and its name with no `.gz`."""
    name = next(name for name in NAMES if path.endswith(name))
    return path.removesuffix(name), name[1:].removesuffix(".gz")
