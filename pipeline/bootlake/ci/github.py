"""The sidecar of a job on GitHub Actions, which is made from what the API says of it."""

import json
import re
from typing import IO, Any

from bootlake.ci.build import Facts, Sidecar, time_in, whole

JOB = "github-job.json"
OF_RUN = ("event", "head_branch", "head_sha", "head_repository", "pull_requests")
_BUILD_TYPES = {
    **dict.fromkeys(("pull_request", "pull_request_target", "merge_group"), "presubmit"),
    **dict.fromkeys(("push", "release", "create"), "postsubmit"),
}
_IN_MERGE_QUEUE = re.compile(r"gh-readonly-queue/(?P<branch>.+)/pr-(?P<change>[0-9]+)-\w+")


def _job(file: IO[bytes]) -> Facts:
    said = json.loads(whole(file))
    run, job = said["run"], said["job"]
    build_type = _BUILD_TYPES.get(run.get("event"), "periodic")
    labels = {
        **{key: said[key] for key in ("build", "project")},
        "job": said["name"],
        "build_type": build_type,
        **(_change(run) if build_type == "presubmit" else {"branch": run.get("head_branch")}),
        "result": str(job.get("conclusion") or "").upper() if said["has_ended"] else "RUNNING",
    }
    times = time_in(job, "started_at"), time_in(job, "completed_at")
    return Facts(labels, run.get("head_sha"), said["url"], *times)


def _change(run: dict[str, Any]) -> dict[str, Any]:
    """With no pull request in sight, its branch stands for the change."""
    head = str(run.get("head_branch") or "")
    if queued := _IN_MERGE_QUEUE.fullmatch(head):
        return queued.groupdict()
    if pulls := run.get("pull_requests"):
        return {"change": pulls[0].get("number"), "branch": (pulls[0].get("base") or {}).get("ref")}
    owner = str((run.get("head_repository") or {}).get("full_name") or "").partition("/")[0]
    return {"change": f"{owner}:{head}" if owner else head}


SIDECARS = (Sidecar(JOB, _job, marks_build=True),)
