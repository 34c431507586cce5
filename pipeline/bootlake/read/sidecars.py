"""Labels and a date from the files that Zuul and Prow leave beside a build's logs."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from bootlake.read import entries
from bootlake.read.entries import EPOCH, Entry

_PROW = ("prowjob.json", "started.json", "finished.json")
_ZUUL = ("zuul-info/inventory.yaml", "zuul-manifest.json", "job-output.txt")
NAMES = tuple(f"/{name}" for name in (*_PROW, *_ZUUL))
_LARGEST = 64 << 20

Sidecars = dict[str, Entry]  # by name, all of one build


@dataclass
class Build:
    labels: dict[str, str] = field(default_factory=dict)
    date: datetime | None = None
    notes: list[str] = field(default_factory=list)


class Index:
    """Finds the build that a file belongs to."""

    def __init__(self, found: Iterable[Entry]) -> None:
        self._folders: dict[str, Sidecars] = {}
        for entry in found:
            if entry.path.endswith(NAMES):
                name = next(name for name in NAMES if entry.path.endswith(name))
                self._folders.setdefault(entry.path.removesuffix(name), {})[name[1:]] = entry

    def of(self, path: str) -> Sidecars:
        """An OpenShift step has a `finished.json` too, so the nearest is not always the job's."""
        outermost: Sidecars = {}
        while self._folders and (path := path.rpartition("/")[0]):
            here = self._folders.get(path, {})
            if here.keys() & {"prowjob.json", "zuul-info/inventory.yaml", "zuul-manifest.json"}:
                return here
            outermost = here or outermost
        return outermost


def above(paths: Iterable[str]) -> list[Entry]:
    """The sidecars in the folders that hold local paths: users often give only `artifacts/`."""
    folders = set()
    for path in map(os.path.abspath, paths):
        while (path := os.path.dirname(path)) not in folders:
            folders.add(path)
    found = []
    for candidate in (folder.rstrip("/") + name for folder in folders for name in NAMES):
        with suppress(OSError):
            found.append(entries.local(candidate, "", os.stat(candidate)))
    return found


def read(sidecars: Sidecars) -> Build:
    """A sidecar that cannot be read costs its labels, not the log."""
    build = Build()
    labels: dict[str, Any] = {}
    for name in (*_PROW, *_ZUUL):
        if name not in sidecars:
            continue
        try:
            found, date = _facts(name, sidecars[name])
        except Exception as error:  # any shape of JSON or YAML can stand under these names
            build.notes.append(f"sidecar {name} cannot be read ({type(error).__name__})")
            continue
        labels |= {key: value for key, value in found.items() if value}
        build.date = build.date or date
    build.labels = {key: str(value).replace("\0", "") for key, value in labels.items()}
    return build


def _facts(name: str, entry: Entry) -> tuple[dict[str, Any], datetime | None]:
    with entry.open() as file:
        text = file.read(10 if name == "job-output.txt" else _LARGEST)
    if name == "job-output.txt":
        return {}, datetime.fromisoformat(text.decode()) if text[:2] == b"20" else None
    if name == "zuul-info/inventory.yaml":
        import yaml

        # The base loader builds strings only, and takes Ansible's `!unsafe` tags in its stride.
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        zuul = yaml.load(text, loader)["all"]["vars"]["zuul"]
        return {key: zuul.get(key) for key in ("job", "build", "branch")}, None
    document = json.loads(text)
    if name == "prowjob.json":
        return _prow_job(document)
    if name == "zuul-manifest.json":
        return {}, _from_epoch(_last_modified(document["tree"]))
    labels = {"result": document.get("result")} if name == "finished.json" else {}
    return labels, _from_epoch(document.get("timestamp"))


def _prow_job(job: Any) -> tuple[dict[str, Any], datetime | None]:
    spec, status = job.get("spec", {}), job.get("status", {})
    refs = spec.get("refs") or (spec.get("extra_refs") or [{}])[0]
    state = status.get("state", "")
    labels = {
        "job": spec.get("job"),
        "build": status.get("build_id"),
        "branch": refs.get("base_ref"),
        "result": None if state in ("pending", "triggered") else state.upper(),
    }
    started = status.get("startTime")
    return labels, datetime.fromisoformat(started).replace(tzinfo=None) if started else None


def _last_modified(tree: list[Any]) -> float:
    times = (
        node.get("last_modified") or _last_modified(node.get("children") or []) for node in tree
    )
    return max(times, default=0)


def _from_epoch(seconds: float | None) -> datetime | None:
    return EPOCH + timedelta(seconds=seconds) if seconds else None
