"""Made-up builds of a job, with known timings and faults, and the logs that they would leave."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

RUN_NOISE, DAY_NOISE = 0.2, 0.03
SLOW_NIGHTS, NEW_VERSION = 3, "v1.30.4"
DNS = "service:kube-system/kube-dns"
# Each milestone, with the median seconds since the one before.
Steps = tuple[tuple[str, float], ...]
CONTROL_PLANE: Steps = (
    ("serving", 2.0),
    ("priority_classes", 1.0),
    ("service:default/kubernetes", 1.5),
    (DNS, 1.5),
)
CILIUM: Steps = (("group:cilium.io", 41.0), ("service:ingress/controller", 15.0))
CALICO: Steps = (("group:crd.projectcalico.org", 12.0), ("service:shop/cart", 20.0))
JOINS: Steps = (("node:2", 25.0), ("node:3", 25.0))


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


def builds(job: Job, rng: random.Random, last_night: datetime, night_count: int) -> Iterator[Build]:
    """The periodic builds start one to five hours into their night."""
    for days_left in reversed(range(night_count)):
        day = last_night - timedelta(days=days_left)
        if day.weekday() >= 5 and not job.works_weekends:
            continue
        is_last, steps = days_left == 0, (*CONTROL_PLANE, *job.add_ons)
        pace = {name: seconds * rng.lognormvariate(0, DAY_NOISE) for name, seconds in steps}
        if days_left < SLOW_NIGHTS:
            pace = {name: seconds * job.slower.get(name, 1) for name, seconds in pace.items()}
        for number in range(job.builds_a_night):
            reached = arrivals(pace, rng)
            if is_last and job.without:
                del reached[job.without]
            has_log = not (is_last and number < job.no_log_count)
            failed = not has_log or rng.random() < 0.03  # a test that fails by chance
            start = day + timedelta(hours=rng.uniform(1, 5))
            yield build_of(job, rng, start, None, failed, reached if has_log else {})
        if job.has_presubmits and day.weekday() < 5:
            for _ in range(3):
                reached = arrivals({name: 3 * seconds for name, seconds in steps[:-1]}, rng)
                start = day + timedelta(hours=rng.uniform(9, 17))
                yield build_of(job, rng, start, str(9000 - days_left), True, reached)


def arrivals(pace: dict[str, float], rng: random.Random) -> dict[str, float]:
    reached, elapsed_s = {}, 0.0
    for name, seconds in pace.items():
        elapsed_s += seconds * rng.lognormvariate(0, RUN_NOISE / 2)
        reached[name] = round(elapsed_s, 6)
    return reached


def build_of(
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


def logs(job: Job, build: Build, rng: random.Random, last_night: datetime) -> list[str]:
    return server_logs(build, cluster_start(build, rng), version_of(job, build, last_night), rng)


def cluster_start(build: Build, rng: random.Random) -> datetime:
    return build.started_at + timedelta(seconds=rng.uniform(120, 180))


def version_of(job: Job, build: Build, last_night: datetime) -> str:
    is_upgraded = job.slower and (build.started_at - last_night).days > -SLOW_NIGHTS
    return NEW_VERSION if is_upgraded else "v1.30.3"


def server_logs(build: Build, start: datetime, version: str, rng: random.Random) -> list[str]:
    """One for each node. Every cluster has the same addresses, as those of kind have."""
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


def line(moment: datetime, message: str, severity: str = "I") -> str:
    return f"{severity}{moment:%m%d %H:%M:%S.%f}       1 server.go:1] {message}\n"


def allocation(service: str, address: str) -> str:
    return f'"allocated clusterIPs" service="{service}" clusterIPs={{"IPv4":"{address}"}}'
