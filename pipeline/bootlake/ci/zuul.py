"""Zuul's sidecars."""

import json
from datetime import datetime
from typing import IO, Any

from bootlake.ci.build import MAX_SIDECAR_BYTES, Facts, Sidecar, from_epoch


def _inventory(file: IO[bytes]) -> Facts:
    import yaml

    # The base loader builds strings only, and takes Ansible's `!unsafe` tags in its stride.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    zuul = yaml.load(file.read(MAX_SIDECAR_BYTES), loader)["all"]["vars"]["zuul"]
    return Facts({key: zuul.get(key) for key in ("job", "build", "branch")})


def _manifest(file: IO[bytes]) -> Facts:
    manifest = json.loads(file.read(MAX_SIDECAR_BYTES))
    return Facts(date=from_epoch(_last_modified(manifest["tree"])))


def _last_modified(tree: list[Any]) -> float:
    times = (
        node.get("last_modified") or _last_modified(node.get("children") or []) for node in tree
    )
    return max(times, default=0)


def _job_output(file: IO[bytes]) -> Facts:
    day = file.read(len("2026-05-28"))
    return Facts(date=datetime.fromisoformat(day.decode()) if day.startswith(b"20") else None)


SIDECARS = (
    Sidecar("zuul-info/inventory.yaml", _inventory, marks_build=True),
    Sidecar("zuul-manifest.json", _manifest, marks_build=True),
    Sidecar("job-output.txt", _job_output),
)
