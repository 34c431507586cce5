"""Which files are worth fetching or opening, as far as their names and times can say."""

import re
from collections.abc import Collection
from datetime import timedelta

from bootlake.ci import sidecars
from bootlake.components import COMPONENTS
from bootlake.components.component import Component, log_name
from bootlake.ingest.options import Options
from bootlake.read import rotation
from bootlake.read.files import InputFile

# These hold an API server's log among much else.
_HOLDER = re.compile(r"k3s|k0s|kubelite|minikube|cluster-?(?:info|dump)")
_ARCHIVE = re.compile(
    r"(?:must-gather|log-bundle|inspection-report|kind-?logs)[^/]*\.(?:tar|tgz|zip)(?:\.\w+)?$"
)


DEFAULT = COMPONENTS[0]  # gets what no other knows, and may refuse it


def owner_of(path: str) -> Component | None:
    return next((each for each in COMPONENTS if each.owns_path(path)), None)


def reason_to_skip(path: str) -> str | None:
    reasons = (each.reason_to_skip(path) for each in COMPONENTS)
    return rotation.reason_to_skip(path) or next(filter(None, reasons), None)


def of_build(folder: str, files: list[InputFile], skip: Collection[str]) -> list[InputFile]:
    """Its sidecars, and the logs that are named for a component."""
    own = [file for file in files if file.named or file.path.removeprefix(folder) in sidecars.NAMES]
    readable = [file for file in files if not reason_to_skip(file.path)]
    readers = {file.path: owner_of(file.path) for file in readable if log_name(file.path)}
    logs = [f for f in readable if (reader := readers.get(f.path)) and reader.name not in skip]
    if not any(file.size and readers[file.path] is DEFAULT for file in logs):
        logs += [
            file
            for file in readable
            if _HOLDER.search(log_name(file.path)) or _ARCHIVE.search(file.path)
        ]
    return list({file.path: file for file in [*own, *_without_links(logs)]}.values())


def of_bucket(files: list[InputFile], skip: Collection[str]) -> list[InputFile]:
    """All that lies in no build's folder, and of each build what `of_build` takes."""
    index, by_folder = sidecars.Index(files), dict[str | None, list[InputFile]]()
    for file in files:
        by_folder.setdefault(sidecars.folder_of(index.of(file.path)), []).append(file)
    return [
        file
        for folder, own in by_folder.items()
        for file in (own if folder is None else of_build(folder, own, skip))
    ]


def newer(files: list[InputFile], options: Options) -> list[InputFile]:
    """Those that `--newer-than` admits. A family and a build are taken whole, or not at all."""
    oldest, index = options.oldest(timedelta.max), sidecars.Index(files)
    wholes: dict[str, list[InputFile]] = {}
    for family in rotation.families(files):
        path = family[-1].path
        wholes.setdefault(sidecars.folder_of(index.of(path)) or path, []).extend(family)
    kept = (own for own in wholes.values() if any(f.named or f.modified_at >= oldest for f in own))
    return [file for own in kept for file in own]


def _without_links(logs: list[InputFile]) -> list[InputFile]:
    """`kind export logs` has each log in a node's `pods/`, and again in its `containers/`."""

    def twin_key(file: InputFile, folder: str) -> tuple[object, ...] | None:
        node, found, _ = file.path.rpartition(f"/{folder}/")
        return (node, file.size, owner_of(file.path)) if found and file.size else None

    in_pods = {twin_key(file, "pods") for file in logs} - {None}
    return [file for file in logs if twin_key(file, "containers") not in in_pods]
