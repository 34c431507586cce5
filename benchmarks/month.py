"""A made-up month of Prow and Zuul jobs, in their real layouts, with known faults at its end.

`python -m benchmarks.month OUT` writes it, and `truth.json` beside its logs.
"""

import argparse
import gzip
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

from bootlake.example import made_up, zuul_files
from bootlake.example.made_up import CALICO, CILIUM, CONTROL_PLANE, JOINS, Build, Job

FIRST_DAY, DAY_COUNT = date(2026, 6, 1), 30  # from a Monday to a Tuesday
LAST_DAY = FIRST_DAY + timedelta(days=DAY_COUNT - 1)
JOBS = (
    Job("aio-cilium", "zuul", 8, CILIUM, has_presubmits=True, slower={"group:cilium.io": 1.7}),
    Job("kind-ha", "prow", 4, (*JOINS, *CALICO), without="node:3"),
    Job("kind-upgrade", "prow", 5, CALICO, no_log_count=4),
    Job("aio-calico", "zuul", 3, CALICO, works_weekends=False),
)


def findings(jobs: Sequence[Job] = JOBS) -> list[tuple[str, str, str]]:
    """What `check` should say of the last night: each finding, its subject and its cohort."""
    found = []
    for job in jobs:
        names = [name for name, _ in (*CONTROL_PLANE, *job.add_ons)]
        for end in job.slower:
            found.append(("slower", f"{names[names.index(end) - 1]} -> {end}", job.cohort))
        if job.without:
            found.append(("missing", job.without, job.cohort))
        if job.no_log_count:
            found.append(("failing", "builds", job.cohort))
    return sorted(found)


def write_month(
    folder: Path, seed: int, jobs: Sequence[Job] = JOBS, day_count: int = DAY_COUNT
) -> list[Build]:
    """The last `day_count` days. A job's builds do not depend on which others are written."""
    builds, last_night = [], datetime.combine(LAST_DAY, time())
    for job in jobs:
        rng = random.Random(f"{seed} {job.name}")
        for build in made_up.builds(job, rng, last_night, day_count):
            layout = _prow_files if job.system == "prow" else _zuul_files
            for name, data in layout(build, made_up.logs(job, build, rng, last_night)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
            builds.append(build)
    return builds


def _prow_files(build: Build, logs: list[str]) -> Iterator[tuple[str, bytes]]:
    folder = f"prow/logs/{build.job}/{build.build}"
    start = build.started_at.replace(tzinfo=UTC)
    end = start + timedelta(minutes=20 if logs else 1)
    refs = {"org": "acme", "repo": "platform", "base_ref": "main"}
    sidecars = {
        "prowjob.json": {
            "spec": {"type": "periodic", "job": build.job, "extra_refs": [refs]},
            "status": {
                "state": "pending",
                "build_id": build.build,
                "url": build.url,
                "startTime": f"{start:%Y-%m-%dT%H:%M:%SZ}",
            },
        },
        "started.json": {"timestamp": int(start.timestamp()), "repos": {"acme/platform": "main"}},
        # Where the pod has written no result, the reporter does, in lower case.
        "finished.json": {
            "timestamp": int(end.timestamp()),
            "passed": build.result == "SUCCESS",
            "result": build.result if logs else build.result.lower(),
        },
    }
    for name, content in sidecars.items():
        yield f"{folder}/{name}", json.dumps(content).encode()
    for number, text in enumerate(logs, 1):
        node = f"kind-control-plane{number if number > 1 else ''}"
        pod = f"pods/kube-system_kube-apiserver-{node}_0a1b/kube-apiserver"
        wrapped = (
            f"{start:%Y}-{each[1:3]}-{each[3:5]}T{each[6:21]}Z stderr F {each}"
            for each in text.splitlines(keepends=True)
        )
        yield f"{folder}/artifacts/{node}/{pod}/0.log", "".join(wrapped).encode()


def _zuul_files(build: Build, logs: list[str]) -> Iterator[tuple[str, bytes]]:
    """As an object store has them: gzipped, under their own names."""
    for name, text in zuul_files.with_sidecars(build, zuul_files.pod_logs(logs)).items():
        yield f"zuul/{zuul_files.folder(build)}/{name}", gzip.compress(text.encode(), mtime=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    builds = write_month(arguments.out / "logs", arguments.seed)
    truth = {"until": LAST_DAY, "findings": findings(), "builds": list(map(asdict, builds))}
    (arguments.out / "truth.json").write_text(json.dumps(truth, indent=1, default=str) + "\n")
    print(f"wrote {len(builds)} builds; judge the last night with --until {LAST_DAY}")


if __name__ == "__main__":
    main()
