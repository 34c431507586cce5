"""The example month: four jobs as a Zuul server keeps them, and two pull requests."""

import json
import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from bootlake.ci.zuul import API_REPLY, JOB_OUTPUT
from bootlake.errors import UsageError
from bootlake.example import made_up, steps_and_pods, zuul_files
from bootlake.example.made_up import CALICO, CILIUM, CONTROL_PLANE, JOINS, Build, Job
from bootlake.example.recordings import moved, recordings

NIGHT_COUNT, NIGHT_LENGTH = 28, timedelta(hours=6)
_HEALTHY = Job("aio-calico", "zuul", 1, CALICO)
_JOBS = (
    Job("aio-cilium", "zuul", 2, CILIUM, slower={"group:cilium.io": 1.7}),
    Job("kind-ha", "zuul", 2, (*JOINS, *CALICO), without="node:3"),
    _HEALTHY,
)
_RECORDED = Job("addons", "zuul", 1, ())
_PULL_REQUESTS = {"harmless": 1, "slow": 4}  # by name, the factor of its add-on's phase
_README = """\
`bootlake example` has generated this folder. It is laid out as a Zuul server is.

logs/           Four jobs. `addons` replays real recordings, moved to these nights: in the last
                three, an admission webhook is slow. The other logs are made up. `aio-cilium` has
                its console and its saved pods too, and has pulled Cilium slowly since an upgrade.
                `kind-ha` has lost a node, and `aio-calico` is well.
api/            Zuul's list of these builds.
pull-requests/  Two builds of `aio-calico` that test a change, for `bootlake gate`.
"""
Logs = Mapping[str, str]


def write_month(folder: Path, last_night: datetime, url: str) -> int:
    """`url` is where the folder will be served. Returns the number of builds."""
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty", "name a new folder")
    replies = []
    for build, logs in (*_made_up(last_night), *_recorded(last_night)):
        path = f"logs/{zuul_files.folder(build)}"
        replies.append(_write_build(folder, path, url, build, logs))
    for name, build, logs in _pull_requests(last_night):
        _write_build(folder, f"pull-requests/{name}", url, build, logs)
    replies.sort(key=lambda reply: reply["start_time"], reverse=True)
    _write(folder, {"api/tenant/acme/builds": json.dumps(replies), "README.txt": _README})
    return len(replies)


def _made_up(last_night: datetime) -> Iterator[tuple[Build, Logs]]:
    for job in _JOBS:
        rng = random.Random(job.name)
        for build in made_up.builds(job, rng, last_night, NIGHT_COUNT):
            if job.without and job.without not in build.reached:
                build = replace(build, result="FAILURE")
            start, version = (
                made_up.cluster_start(build, rng),
                made_up.version_of(job, build, last_night),
            )
            logs = zuul_files.pod_logs(made_up.server_logs(build, start, version, rng))
            if job.add_ons == CILIUM:
                factor = job.slower["group:cilium.io"] if version == made_up.NEW_VERSION else 1
                logs |= _steps_and_pods(build, start, factor)
            yield build, logs


def _steps_and_pods(build: Build, start: datetime, factor: float) -> Logs:
    lead_s, rng = (start - build.started_at).total_seconds(), random.Random(build.build)
    tasks, pods, node_s = steps_and_pods.of_cilium(build.reached, lead_s, factor, rng)
    console = {JOB_OUTPUT: steps_and_pods.console(tasks, start)}
    return console | steps_and_pods.objects(pods, node_s, start)


def _recorded(last_night: datetime) -> Iterator[tuple[Build, Logs]]:
    rng = random.Random(_RECORDED.name)
    healthy, slow = recordings("healthy"), recordings("slow_webhook")
    nights = [slow[night % len(slow)] for night in range(made_up.SLOW_NIGHTS)]
    while len(nights) < NIGHT_COUNT:
        nights += rng.sample(healthy, len(healthy))
    for nights_left, recording in enumerate(nights[:NIGHT_COUNT]):
        hour = last_night - timedelta(days=nights_left) + timedelta(hours=2)
        build = made_up.build_of(_RECORDED, rng, hour + timedelta(minutes=5), None, False, {})
        yield build, moved(recording, hour)


def _pull_requests(last_night: datetime) -> Iterator[tuple[str, Build, Logs]]:
    rng, start = random.Random("pull requests"), last_night + timedelta(hours=5)
    for change, (name, factor) in enumerate(_PULL_REQUESTS.items(), 101):
        pace = dict((*CONTROL_PLANE, *CALICO))
        pace[CALICO[0][0]] *= factor
        reached = made_up.arrivals(pace, rng)
        build = made_up.build_of(_HEALTHY, rng, start, str(change), False, reached)
        yield name, build, zuul_files.pod_logs(made_up.logs(_HEALTHY, build, rng, last_night))


def _write_build(folder: Path, path: str, url: str, build: Build, logs: Logs) -> dict[str, str]:
    """With the API's reply beside its logs, so that the folder alone gives its result too."""
    build = replace(build, url=f"{url.rstrip('/')}/{path}/")
    reply = zuul_files.api_reply(build)
    _write(folder / path, zuul_files.with_sidecars(build, logs) | {API_REPLY: json.dumps(reply)})
    return reply


def _write(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
