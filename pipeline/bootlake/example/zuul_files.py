"""What Zuul keeps of a build: its folder of logs, and what its API says."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, timedelta
from typing import Any

import yaml

from bootlake.ci.zuul import JOB_OUTPUT, MANIFEST
from bootlake.example.made_up import Build

_DURATION = timedelta(minutes=20)


def folder(build: Build) -> str:
    return f"{build.build[:3]}/acme/{build.build}"


def pod_logs(logs: Sequence[str]) -> dict[str, str]:
    """Each node's log, by its path in the build's folder."""
    return {
        f"instance/pod-logs/kube-system/kube-apiserver-n{number}/kube-apiserver.txt": text
        for number, text in enumerate(logs, 1)
    }


def with_sidecars(build: Build, logs: Mapping[str, str]) -> dict[str, str]:
    zuul = {"job": build.job, "build": build.build, "branch": "main", "pipeline": _pipeline(build)}
    if build.change:
        zuul["change"] = build.change
    host = {"nodepool": {"provider": "cloud-a", "host_id": build.build[0]}}
    files = {
        "zuul-info/inventory.yaml": yaml.dump(
            {"all": {"hosts": {"instance": host}, "vars": {"zuul": zuul}}}
        ),
        **logs,
        JOB_OUTPUT: f"{build.started_at}.000000 | Job console starting...\n"
        f"{build.started_at}.000100 | localhost | Log URL (when completed): {build.url}\n"
        + logs.get(JOB_OUTPUT, ""),
    }
    ended_s = int((build.started_at + _DURATION).replace(tzinfo=UTC).timestamp())
    return files | {MANIFEST: json.dumps({"tree": _tree(files, ended_s)})}


def api_reply(build: Build) -> dict[str, Any]:
    return {
        "uuid": build.build,
        "job_name": build.job,
        "result": build.result,
        "start_time": build.started_at.isoformat(),
        "end_time": (build.started_at + _DURATION).isoformat(),
        "log_url": build.url,
        "pipeline": _pipeline(build),
        "final": True,
        "ref": {"project": "acme/platform", "branch": "main", "change": build.change},
    }


def _pipeline(build: Build) -> str:
    return "verify" if build.change else "nightly"


def _tree(files: Mapping[str, str], modified_s: int) -> list[dict[str, Any]]:
    nodes: list[dict[str, Any]] = []
    folders: dict[str, dict[str, str]] = {}
    for path, text in files.items():
        name, slash, below = path.partition("/")
        if slash:
            folders.setdefault(name, {})[below] = text
        else:
            nodes.append({"name": name, "size": len(text), "last_modified": modified_s})
    return nodes + [{"name": n, "children": _tree(own, modified_s)} for n, own in folders.items()]
