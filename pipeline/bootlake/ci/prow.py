"""Prow's sidecars."""

import json
from datetime import datetime
from typing import IO

from bootlake.ci.build import MAX_SIDECAR_BYTES, Facts, Sidecar, from_epoch


def _prow_job(file: IO[bytes]) -> Facts:
    job = json.loads(file.read(MAX_SIDECAR_BYTES))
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
    return Facts(labels, datetime.fromisoformat(started).replace(tzinfo=None) if started else None)


def _started(file: IO[bytes]) -> Facts:
    started = json.loads(file.read(MAX_SIDECAR_BYTES))
    return Facts(date=from_epoch(started.get("timestamp")))


def _finished(file: IO[bytes]) -> Facts:
    finished = json.loads(file.read(MAX_SIDECAR_BYTES))
    return Facts({"result": finished.get("result")}, from_epoch(finished.get("timestamp")))


SIDECARS = (
    Sidecar("prowjob.json", _prow_job, marks_build=True),
    Sidecar("started.json", _started),
    Sidecar("finished.json", _finished),
)
