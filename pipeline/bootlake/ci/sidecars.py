"""Find the sidecars of the build that a log belongs to, and read them."""

import os
from collections.abc import Iterable
from contextlib import suppress

from bootlake.ci import prow, zuul
from bootlake.ci.build import Build
from bootlake.read import local
from bootlake.read.files import InputFile

_KNOWN = (*prow.SIDECARS, *zuul.SIDECARS)  # the first date counts, and the last label
_MARKS_OF_A_BUILD = {sidecar.name for sidecar in _KNOWN if sidecar.marks_build}
NAMES = tuple(f"/{sidecar.name}" for sidecar in _KNOWN)

Sidecars = dict[str, InputFile]  # by name, all of one build


class Index:
    """The sidecars among some files, by folder."""

    def __init__(self, files: Iterable[InputFile]) -> None:
        self._folders: dict[str, Sidecars] = {}
        for file in files:
            if file.path.endswith(NAMES):
                name = next(name for name in NAMES if file.path.endswith(name))
                self._folders.setdefault(file.path.removesuffix(name), {})[name[1:]] = file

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


def read(sidecars: Sidecars) -> Build:
    """A sidecar that cannot be read costs its labels, not the log."""
    build = Build()
    for sidecar in _KNOWN:
        if sidecar.name not in sidecars:
            continue
        try:
            with sidecars[sidecar.name].open() as file:
                labels, date = sidecar.read(file)
        except Exception as error:  # any shape of JSON or YAML can stand under these names
            build.notes.append(f"sidecar {sidecar.name} cannot be read ({type(error).__name__})")
            continue
        for key, value in labels.items():
            if value:
                build.labels[key] = str(value).replace("\0", "")
        build.date = build.date or date
    return build
