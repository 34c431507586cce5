"""Zuul's sidecars. None of them has the build's result."""

import json
import re
from typing import IO, Any

from bootlake import text
from bootlake.ci.build import MAX_SIDECAR_BYTES, Facts, Sidecar, from_epoch, from_text

FOLDER = re.compile(r"/(?P<build>[0-9a-f]{32})$")

_HEADER_BYTES = 64 << 10  # of `job-output.txt`, which can be very long


def _inventory(file: IO[bytes]) -> Facts:
    import yaml

    # The base loader builds strings only, and takes Ansible's `!unsafe` tags in its stride.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    inventory = yaml.load(file.read(MAX_SIDECAR_BYTES), loader)["all"]
    zuul = _without_nulls(inventory["vars"]["zuul"])
    labels = {key: zuul.get(key) for key in ("job", "build", "branch", "change", "pipeline")}
    labels |= {"build_type": _build_type(zuul)} | _machine(inventory)
    return Facts(labels, revision=zuul.get("commit_id") or zuul.get("newrev"))


def _build_type(zuul: dict[str, Any]) -> str:
    """Each site names its own pipelines, so their names say nothing."""
    if "change" in zuul:
        return "presubmit"
    return "postsubmit" if "newrev" in zuul or "tag" in zuul else "periodic"


def _machine(inventory: dict[str, Any]) -> dict[str, Any]:
    """Where the build's first node ran."""
    for host in _without_nulls(inventory.get("hosts")).values():
        if nodepool := _without_nulls(_without_nulls(host).get("nodepool")):
            return {key: nodepool.get(key) for key in ("provider", "host_id")}
    return {}


def _without_nulls(mapping: object) -> dict[str, Any]:
    """To the base loader, a null is a word."""
    items = mapping.items() if isinstance(mapping, dict) else ()
    return {key: value for key, value in items if value not in ("", "null", "~")}


def _manifest(file: IO[bytes]) -> Facts:
    manifest = json.loads(file.read(MAX_SIDECAR_BYTES))
    return Facts(finished_at=from_epoch(_last_modified(manifest["tree"])))


def _last_modified(tree: list[Any]) -> float:
    times = (
        node.get("last_modified") or _last_modified(node.get("children") or []) for node in tree
    )
    return max(times, default=0)


def _job_output(file: IO[bytes]) -> Facts:
    header = text.decoded(file.read(_HEADER_BYTES), errors="replace")
    start = re.match(r"\s*(20\d\d-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d+)?)?)", header)
    url = re.search(r"Log\sURL\s\(when\scompleted\):\s+([!-~]+)", header)
    return Facts(url=url and url[1], started_at=from_text(start and start[1]))


SIDECARS = (
    Sidecar("zuul-info/inventory.yaml", _inventory, marks_build=True),
    Sidecar("zuul-manifest.json", _manifest, marks_build=True),
    Sidecar("job-output.txt", _job_output),
)
