"""The sidecar of a job on GitHub Actions, which is made from what the API says of it."""

import json
from typing import IO

from bootlake.ci.build import Facts, Sidecar, time_in, whole

JOB = "github-job.json"


def _job(file: IO[bytes]) -> Facts:
    said = json.loads(whole(file))
    times = time_in(said["job"], "started_at"), time_in(said["job"], "completed_at")
    return Facts(said["labels"], said["revision"], said["url"], *times)


SIDECARS = (Sidecar(JOB, _job, marks_build=True),)
