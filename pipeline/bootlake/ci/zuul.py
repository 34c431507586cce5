"""Zuul's sidecars. A build's result is in none of its own, but in what its API says of it."""

import json
import re
from typing import IO, Any

from bootlake import text
from bootlake.ci.build import MAX_SIDECAR_BYTES, Facts, Sidecar, from_epoch, from_text

FOLDER = re.compile(r"/(?P<build>[0-9a-f]{32})$")

MANIFEST, JOB_OUTPUT, API_REPLY = "zuul-manifest.json", "job-output.txt", "zuul-build.json"
HEADER_BYTES = 64 << 10  # of the job's output, which can be very long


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


def _api_reply(file: IO[bytes]) -> Facts:
    build = json.loads(file.read(MAX_SIDECAR_BYTES))
    # Older servers have the ref's fields beside the build's, and its name in `ref`.
    ref = build["ref"] if isinstance(build.get("ref"), dict) else build
    said = {key: ref[key] for key in ("change", "newrev") if ref.get(key)}
    if str(ref.get("ref")).startswith("refs/tags/"):
        said["tag"] = ref["ref"]
    labels = {
        "job": build.get("job_name"),
        "build": build.get("uuid"),
        "branch": ref.get("branch"),
        "change": ref.get("change"),
        "pipeline": build.get("pipeline"),
        "build_type": _build_type(said) if "uuid" in build else None,
        "result": str(build.get("result") or "").upper(),
    }
    times = from_text(build.get("start_time")), from_text(build.get("end_time"))
    return Facts(labels, ref.get("newrev"), build.get("log_url"), *times)


def _manifest(file: IO[bytes]) -> Facts:
    manifest = json.loads(file.read(MAX_SIDECAR_BYTES))
    return Facts(finished_at=from_epoch(_last_modified(manifest["tree"])))


def _last_modified(tree: list[Any]) -> float:
    times = (
        node.get("last_modified") or _last_modified(node.get("children") or []) for node in tree
    )
    return max(times, default=0)


def _job_output(file: IO[bytes]) -> Facts:
    header = text.decoded(file.read(HEADER_BYTES), errors="replace")
    start = re.match(r"\s*(20\d\d-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d+)?)?)", header)
    url = re.search(r"Log\sURL\s\(when\scompleted\):\s+([!-~]+)", header)
    return Facts(url=url and url[1], started_at=from_text(start and start[1]))


SIDECARS = (
    Sidecar("zuul-info/inventory.yaml", _inventory, marks_build=True),
    Sidecar(API_REPLY, _api_reply, marks_build=True),
    Sidecar(MANIFEST, _manifest, marks_build=True),
    Sidecar(JOB_OUTPUT, _job_output),
)
