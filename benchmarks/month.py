"""A made-up month of Prow and Zuul jobs, in their real layouts, with known faults at its end.

`python -m benchmarks.month OUT` writes it, and `truth.json` beside its logs.
"""

import argparse
import gzip
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import yaml

from benchmarks.scenarios import DAY_NOISE, RUN_NOISE, allocation, line

FIRST_DAY, DAY_COUNT = date(2026, 6, 1), 30  # from a Monday to a Tuesday
LAST_DAY = FIRST_DAY + timedelta(days=DAY_COUNT - 1)
SLOW_NIGHTS = 3
DNS = "service:kube-system/kube-dns"
# Each milestone, with the median seconds since the one before.
Steps = tuple[tuple[str, float], ...]
_CONTROL_PLANE: Steps = (
    ("serving", 2.0),
    ("priority_classes", 1.0),
    ("service:default/kubernetes", 1.5),
    (DNS, 1.5),
)
_CILIUM: Steps = (("group:cilium.io", 41.0), ("service:ingress/controller", 15.0))
_CALICO: Steps = (("group:crd.projectcalico.org", 12.0), ("service:shop/cart", 20.0))
_JOINS: Steps = (("node:2", 25.0), ("node:3", 25.0))


@dataclass(frozen=True)
class Job:
    name: str
    system: str  # `prow` or `zuul`
    builds_a_night: int
    add_ons: Steps
    works_weekends: bool = True
    has_presubmits: bool = False  # of changes that are slow, fail, and are pushed again
    # On the last three nights, which come with a new version: the factor, by the phase's end.
    slower: dict[str, float] = field(default_factory=dict)
    # What is wrong on the last night.
    without: str | None = None  # a milestone that is not reached
    no_log_count: int = 0  # builds that fail before any log is written

    @property
    def cohort(self) -> str:
        return f"job={self.name}, branch=main, build_type=periodic"


JOBS = (
    Job("aio-cilium", "zuul", 8, _CILIUM, has_presubmits=True, slower={"group:cilium.io": 1.7}),
    Job("kind-ha", "prow", 4, (*_JOINS, *_CALICO), without="node:3"),
    Job("kind-upgrade", "prow", 5, _CALICO, no_log_count=4),
    Job("aio-calico", "zuul", 3, _CALICO, works_weekends=False),
)


@dataclass(frozen=True)
class Build:
    """The truth about one build."""

    job: str
    build: str
    change: str | None
    result: str
    started_at: datetime
    url: str
    node_count: int  # 0 if it has no log
    reached: dict[str, float]  # seconds from the start of its first server


def findings(jobs: Sequence[Job] = JOBS) -> list[tuple[str, str, str]]:
    """What `check` should say of the last night: each finding, its subject and its cohort."""
    found = []
    for job in jobs:
        names = [name for name, _ in (*_CONTROL_PLANE, *job.add_ons)]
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
    builds = []
    for job in jobs:
        rng = random.Random(f"{seed} {job.name}")
        for build in _builds(job, rng, day_count):
            layout = _prow_files if job.system == "prow" else _zuul_files
            for name, data in layout(build, _logs(job, build, rng)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
            builds.append(build)
    return builds


def _builds(job: Job, rng: random.Random, day_count: int) -> Iterator[Build]:
    for days_left in reversed(range(day_count)):
        day = datetime.combine(LAST_DAY - timedelta(days=days_left), datetime.min.time())
        if day.weekday() >= 5 and not job.works_weekends:
            continue
        is_last, steps = days_left == 0, (*_CONTROL_PLANE, *job.add_ons)
        pace = {name: seconds * rng.lognormvariate(0, DAY_NOISE) for name, seconds in steps}
        if days_left < SLOW_NIGHTS:
            pace = {name: seconds * job.slower.get(name, 1) for name, seconds in pace.items()}
        for number in range(job.builds_a_night):
            reached = _reached(pace, rng)
            if is_last and job.without:
                del reached[job.without]
            has_log = not (is_last and number < job.no_log_count)
            failed = not has_log or rng.random() < 0.03  # a test that fails by chance
            start = day + timedelta(hours=rng.uniform(1, 5))
            yield _build(job, rng, start, None, failed, reached if has_log else {})
        if job.has_presubmits and day.weekday() < 5:
            for _ in range(3):
                reached = _reached({name: 3 * seconds for name, seconds in steps[:-1]}, rng)
                start = day + timedelta(hours=rng.uniform(9, 17))
                yield _build(job, rng, start, str(9000 - days_left), True, reached)


def _reached(pace: dict[str, float], rng: random.Random) -> dict[str, float]:
    reached, elapsed_s = {}, 0.0
    for name, seconds in pace.items():
        elapsed_s += seconds * rng.lognormvariate(0, RUN_NOISE / 2)
        reached[name] = round(elapsed_s, 6)
    return reached


def _build(
    job: Job,
    rng: random.Random,
    start: datetime,
    change: str | None,
    failed: bool,
    reached: dict[str, float],
) -> Build:
    if job.system == "prow":
        name = str(rng.randrange(10**18, 2 * 10**18))
        url = f"https://prow.example.org/view/gs/ci/logs/{job.name}/{name}"
    else:
        name = f"{rng.getrandbits(128):032x}"
        url = f"https://zuul.example.org/t/acme/build/{name}"
    node_count = bool(reached) + sum(milestone.startswith("node:") for milestone in reached)
    result, start = "FAILURE" if failed else "SUCCESS", start.replace(microsecond=0)
    return Build(job.name, name, change, result, start, url, node_count, reached)


def _logs(job: Job, build: Build, rng: random.Random) -> list[str]:
    """One for each node. Every cluster has the same addresses, as those of kind have."""
    start = build.started_at + timedelta(seconds=rng.uniform(120, 180))
    is_upgraded = job.slower and (LAST_DAY - build.started_at.date()).days < SLOW_NIGHTS
    version = "v1.30.4" if is_upgraded else "v1.30.3"
    nodes: list[list[tuple[float, str]]] = []
    for name, at in build.reached.items():
        family, _, subject = name.partition(":")
        if family in ("serving", "node"):
            nodes.append(_opening(len(nodes) + 1, at, version))
        elif family == "priority_classes":
            nodes[0].append((at, "created PriorityClass system-node-critical with value 1"))
            nodes[0].append((at, "all system priority classes are created successfully"))
        elif family == "service":  # only the server that gets the request logs it
            rng.choice(nodes).append((at, allocation(subject, f"10.96.0.{rng.randint(1, 254)}")))
        else:
            for records in nodes:
                records.append((at, f"Adding GroupVersion {subject} v1 to ResourceManager"))
    return [
        "".join(line(start + timedelta(seconds=at), message) for at, message in records)
        for records in nodes
    ]


def _opening(number: int, serving_s: float, version: str) -> list[tuple[float, str]]:
    start_s = 0 if number == 1 else serving_s - 2
    addresses = " ".join(f"172.18.0.{node + 1}" for node in range(1, number + 1))
    records = [
        (start_s, f"external host was not specified, using 172.18.0.{number + 1}"),
        (start_s, f"Version: {version}"),
        (serving_s, "Serving securely on [::]:6443"),
        (serving_s, f'Resetting endpoints for master service "kubernetes" to [{addresses}]'),
    ]
    found = (serving_s, "all system priority classes are created successfully or already exist.")
    return records if number == 1 else [*records, found]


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
    folder = f"zuul/{build.build[:3]}/acme/{build.build}"
    zuul = {"job": build.job, "build": build.build, "branch": "main", "pipeline": "nightly"}
    if build.change:
        zuul |= {"change": build.change, "pipeline": "verify"}
    host = {"nodepool": {"provider": "cloud-a", "host_id": build.build[0]}}
    end = (build.started_at + timedelta(minutes=20)).replace(tzinfo=UTC)
    files = {
        "zuul-info/inventory.yaml": yaml.dump(
            {"all": {"hosts": {"instance": host}, "vars": {"zuul": zuul}}}
        ),
        "zuul-manifest.json": json.dumps(
            {"tree": [{"name": "job-output.txt", "last_modified": int(end.timestamp())}]}
        ),
        "job-output.txt": f"{build.started_at}.000000 | Job console starting...\n"
        f"{build.started_at}.000100 | localhost | Log URL (when completed): {build.url}\n",
    }
    for number, text in enumerate(logs, 1):
        files[f"instance/pod-logs/kube-system/kube-apiserver-n{number}/kube-apiserver.txt"] = text
    for name, text in files.items():
        yield f"{folder}/{name}", gzip.compress(text.encode(), mtime=0)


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
