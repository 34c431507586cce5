"""Which files are worth fetching or opening, as far as their names and times can say.

Where no log of a build is named for the API server, what is named for k3s, k0s, kubelite, minikube
or a cluster dump is taken, and so are the archives of must-gather, kind, MicroK8s and OpenShift's
installer.
"""

import re
from collections.abc import Collection
from datetime import timedelta

from bootlake.ci import sidecars, zuul
from bootlake.components import COMPONENTS
from bootlake.components.component import Component, log_name
from bootlake.components.neighbour import NodeLog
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


def of_build(
    folder: str, files: list[InputFile], skip: Collection[str], *, has_facts: bool = False
) -> list[InputFile]:
    """Its sidecars, and the logs of its control plane.

    With `has_facts`, the CI's API has said all that the job's output would as a sidecar.
    """
    own = [file for file in files if file.named or file.path.removeprefix(folder) in sidecars.NAMES]
    own = [file for file in own if not (has_facts and f"/{zuul.JOB_OUTPUT}" in file.path)]
    readable = [file for file in files if not reason_to_skip(file.path)]
    readers = {file.path: owner_of(file.path) for file in readable if log_name(file.path)}
    wanted = [x for x in COMPONENTS if x.name not in skip and not isinstance(x, NodeLog)]
    logs = [file for file in readable if readers.get(file.path) in wanted]
    if not any(file.size and readers[file.path] is DEFAULT for file in logs):
        logs += [
            file
            for file in readable
            if _HOLDER.search(log_name(file.path)) or _ARCHIVE.search(file.path)
        ]
    return list({file.path: file for file in [*own, *_without_links(logs)]}.values())


def extras(
    files: list[InputFile], taken: list[InputFile], skip: Collection[str]
) -> list[InputFile]:
    """A build's steps, its objects and the logs of its nodes, less what is `taken` already."""
    paths = [file.path for file in files if not reason_to_skip(file.path)]
    asked = {path for each in COMPONENTS if each.name not in skip for path in each.to_fetch(paths)}
    asked.difference_update(file.path for file in taken)
    return [file for file in files if file.path in asked]


def of_bucket(files: list[InputFile], skip: Collection[str]) -> list[InputFile]:
    """All that lies in no build's folder, and of each build what is worth fetching."""
    index, by_folder = sidecars.Index(files), dict[str | None, list[InputFile]]()
    for file in files:
        by_folder.setdefault(sidecars.folder_of(index.of(file.path)), []).append(file)
    found = by_folder.pop(None, [])
    for folder, own in by_folder.items():
        taken = of_build(str(folder), own, skip)
        found += *taken, *extras(own, taken, skip)
    return found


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
