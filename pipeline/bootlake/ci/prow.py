"""Prow's sidecars."""

import json
import re
from typing import IO, Any

from bootlake.ci.build import Facts, Sidecar, from_epoch, from_text, whole

# `logs/<job>/<build>`, and the same below `pr-logs/`.
FOLDER = re.compile(r"/(?P<job>[^/!]+)/(?P<build>[0-9]+)$")

_UNFINISHED = ("scheduling", "triggered", "pending")


def _prow_job(file: IO[bytes]) -> Facts:
    job = json.loads(whole(file))
    spec, status = job.get("spec") or {}, job.get("status") or {}
    refs = _main_repository(spec)
    pulls = refs.get("pulls") or []
    labels = {
        "job": spec.get("job"),
        "build": status.get("build_id"),
        "branch": refs.get("base_ref"),
        "build_type": "presubmit" if spec.get("type") == "batch" else spec.get("type"),
        "change": ",".join(str(pull["number"]) for pull in pulls),
        "result": _result(status.get("state")),
    }
    return Facts(
        labels,
        revision=pulls[0].get("sha") if pulls else refs.get("base_sha"),
        url=status.get("url"),
        # `startTime` is when the job joined the queue.
        started_at=from_text(status.get("pendingTime") or status.get("startTime")),
        finished_at=from_text(status.get("completionTime")),
    )


def _main_repository(spec: dict[str, Any]) -> dict[str, Any]:
    others = (refs for refs in spec.get("extra_refs") or [] if not refs.get("auxiliary"))
    return spec.get("refs") or next(others, {})


def _started(file: IO[bytes]) -> Facts:
    started = json.loads(whole(file))
    # Each repository reads `branch[:sha][,pull:sha]...`. Nothing says which is the main one.
    branches = {re.split("[:,]", refs)[0] for refs in (started.get("repos") or {}).values()}
    labels = {
        "branch": branches.pop() if len(branches) == 1 else None,
        "build_type": "presubmit" if started.get("pull") else None,
        "change": started.get("pull"),
    }
    return Facts(
        labels, revision=started.get("repo-commit"), started_at=from_epoch(started.get("timestamp"))
    )


def _finished(file: IO[bytes]) -> Facts:
    finished = json.loads(whole(file))
    by_flag = {True: "SUCCESS", False: "FAILURE", None: None}[finished.get("passed")]
    result = _result(finished.get("result")) or by_flag
    return Facts({"result": result}, finished_at=from_epoch(finished.get("timestamp")))


def _result(state: str | None) -> str | None:
    return state.upper() if state and state.lower() not in _UNFINISHED else None


# The first to give a fact is believed. `finished.json` is written after `prowjob.json`.
SIDECARS = (
    Sidecar("finished.json", _finished),
    Sidecar("prowjob.json", _prow_job, marks_build=True),
    Sidecar("started.json", _started),
)
