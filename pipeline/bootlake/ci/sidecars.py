"""Find the sidecars of the build that a log belongs to, and read them."""

import os
from collections.abc import Iterable
from contextlib import suppress

from bootlake.ci import prow, zuul
from bootlake.ci.build import Build, Sidecar
from bootlake.read import local
from bootlake.read.compression import decompressed
from bootlake.read.files import InputFile

_KNOWN = (*prow.SIDECARS, *zuul.SIDECARS)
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


def folder_of(sidecars: Sidecars) -> str | None:
    return next((_split(file.path)[0] for file in sidecars.values()), None)


def read(sidecars: Sidecars) -> Build:
    """The first sidecar to give a fact is believed. One that cannot be read costs only its own."""
    if (folder := folder_of(sidecars)) is None:
        return Build()
    build = Build(folder, modified_at=min(file.modified_at for file in sidecars.values()))
    for system in (prow, zuul):
        present = [sidecar for sidecar in system.SIDECARS if sidecar.name in sidecars]
        for sidecar in present:
            _add_facts(build, sidecar, sidecars[sidecar.name])
        if present and "build" not in build.labels and (named := system.FOLDER.search(folder)):
            build.labels = named.groupdict() | build.labels
    return build


def _add_facts(build: Build, sidecar: Sidecar, file: InputFile) -> None:
    try:
        with decompressed(file.open) as opened:
            facts = sidecar.read(opened)
    except Exception as error:  # any shape of JSON or YAML can stand under these names
        build.damage[file.path] = (
            f"the sidecar {sidecar.name} cannot be read ({type(error).__name__}), "
            "so its build lacks what it says"
        )
        return
    for key, value in facts.labels.items():
        if text := _text(value):
            build.labels.setdefault(key, text)
    build.revision = build.revision or _text(facts.revision)
    build.url = build.url or _text(facts.url)
    build.recap = build.recap or facts.recap
    build.started_at = build.started_at or facts.started_at
    build.finished_at = build.finished_at or facts.finished_at


def _text(value: object) -> str | None:
    """JSON can hold a NUL or half a character, and Parquet cannot."""
    return str(value or "").replace("\0", "").encode(errors="replace").decode() or None


def _split(path: str) -> tuple[str, str]:
    """A sidecar's folder, and its name with no `.gz`."""
    name = next(name for name in NAMES if path.endswith(name))
    return path.removesuffix(name), name[1:].removesuffix(".gz")
