"""Generated nights of whole bootstraps, with steps, pods and pulls, and with a known fault."""

import json
import random
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path

from bootlake.example import made_up, steps_and_pods
from bootlake.example.steps_and_pods import DNS_IMAGE, NODE, Pod, Task

LAST_NIGHT = datetime(2026, 6, 30)
CNI_IMAGE, CART_IMAGE = "quay.io/cilium/cilium:v1.16.1", "shop.example/cart:7"
TOO_MANY = (
    f'failed to pull and unpack image "{CNI_IMAGE}": failed to resolve reference "{CNI_IMAGE}": '
    "unexpected status from HEAD request to https://quay.io/v2/cilium/cilium/manifests/v1.16.1: "
    "429 Too Many Requests"
)
NO_PACKAGE = "No package matching 'containerd.io' is available"
# What a CI keeps besides the API server's log.
ZUUL, KIND = ("console", "objects", "events"), ("node",)
USUAL_S = {
    "packages": 20,
    "download": 10,
    "cni_pull": 12,
    "cni_readiness": 6,
    "charts": 8,
    "cart_scheduling": 0.2,
    "cart_pull": 4,
    "cart_start": 1,
    "cart_readiness": 8,
    "tests": 60,
}


@dataclass
class Bootstrap:
    """The truth about one build. Times are seconds from its cluster's start."""

    tasks: list[Task] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)
    reached: dict[str, float] = field(default_factory=dict)
    node_ready_s: float | None = None


def bootstrap(rng: random.Random, faults: Mapping[str, float], short_count: int = 6) -> Bootstrap:
    """`faults` are factors for `USUAL_S`, or `no_package` or `too_many_requests`."""
    took = {n: s * faults.get(n, 1) * rng.lognormvariate(0, 0.08) for n, s in USUAL_S.items()}
    own, now = Bootstrap(), 0.0

    def run(title: str, seconds: float, stage: str = "converge", error: str | None = None) -> None:
        nonlocal now
        own.tasks.append(Task(title, now, now + seconds, stage, error))
        now += seconds

    def add_pod(namespace: str, workload: str, image: str, *times: float) -> None:
        """From its creation, each time is counted from the one before."""
        name = steps_and_pods.pod_name(workload, rng)
        own.pods.append(Pod(namespace, workload, name, image, *accumulate(times)))  # type: ignore[arg-type]

    short = [_short_s(number, rng) for number in range(short_count)]
    now = -6 - took["packages"] - sum(short[::2])
    for number, seconds in enumerate(short[::2]):
        run(f"common : Prepare {number}", seconds)
    if "no_package" in faults:
        run("containerd : Install packages", 3, error=NO_PACKAGE)
        return own
    run("containerd : Install packages", took["packages"])
    own.reached = made_up.arrivals(dict(made_up.CONTROL_PLANE), rng)
    run("kubernetes : Initialize cluster", 6.5 + own.reached[made_up.DNS])
    dns_s = now + 2
    run("cilium : Download the CLI", took["download"])
    if "too_many_requests" in faults:
        name = steps_and_pods.pod_name("cilium", rng)
        own.pods.append(
            Pod("kube-system", "cilium", name, CNI_IMAGE, now + 1, now + 1, error=TOO_MANY)
        )
        name = steps_and_pods.pod_name("coredns", rng)
        own.pods.append(Pod("kube-system", "coredns", name, DNS_IMAGE, dns_s, None))
        run("cilium : Deploy Helm chart", 300, error="context deadline exceeded")
        return own
    of_cni = now + 1, 0, 1 + took["cni_pull"], 0.5, took["cni_readiness"]
    add_pod("kube-system", "cilium", CNI_IMAGE, *of_cni)
    started_s, ready_s = own.pods[0].started_s or 0, own.pods[0].ready_s or 0
    own.reached["group:cilium.io"], own.node_ready_s = started_s + 1, ready_s - 1
    run("cilium : Deploy Helm chart", ready_s + rng.uniform(0.2, 2) - now)
    add_pod("kube-system", "coredns", DNS_IMAGE, dns_s, own.node_ready_s - dns_s, 3, 0.5, 1)
    run("shop : Download charts", took["charts"])
    own.reached["service:shop/cart"] = now + 0.5
    times = (took[f"cart_{part}"] for part in ("scheduling", "pull", "start", "readiness"))
    add_pod("shop", "cart", CART_IMAGE, now + 0.6, next(times), 1 + next(times), *times)
    run("shop : Apply manifests", 1)  # it does not wait
    for number, seconds in enumerate(short[1::2]):
        run(f"common : Finish {number}", seconds)
    run("common : Let it settle", 300)
    for name in ("checker", f"load-{rng.getrandbits(24):06x}"):
        add_pod("default", name, "shop.example/checker:1", now + 1, 0, 2, 1, rng.uniform(1, 30))
    run("Run the tests", took["tests"], "verify")
    return own


def _short_s(number: int, rng: random.Random) -> float:
    """One task in twenty takes ten times as long as the rest, and any can stall."""
    usual_s = 0.4 * (1 + number % 5) * (10 if number % 20 == 19 else 1)
    return usual_s * rng.lognormvariate(0, 0.4) * (rng.uniform(3, 12) if rng.random() < 0.01 else 1)


def write_nights(
    folder: Path,
    job: str,
    faults: Mapping[str, float],
    kept: Collection[str] | Mapping[int, Collection[str]] = ZUUL,
    *,
    night_count: int = 14,
    builds_a_night: int = 1,
    short_count: int = 6,
    seed: object = 0,
) -> None:
    """The faults are in the last three nights. `kept` can change, by the nights that are left."""
    rng = random.Random(f"{job} {seed}")
    for left in reversed(range(night_count)):
        own = kept[max(n for n in kept if n <= left)] if isinstance(kept, Mapping) else kept
        for _ in range(builds_a_night):
            start = LAST_NIGHT - timedelta(days=left) + timedelta(hours=rng.uniform(1, 5))
            truth = bootstrap(rng, faults if left < 3 else {}, short_count)
            write(folder / job / str(rng.randrange(10**9)), files(job, truth, start, own))


def write(folder: Path, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def files(job: str, truth: Bootstrap, start: datetime, kept: Collection[str]) -> dict[str, str]:
    """Prow's sidecars name the build, whatever else it has."""
    first, last = (
        start + timedelta(seconds=s)
        for s in (truth.tasks[0].start_s - 5, truth.tasks[-1].end_s + 5)
    )
    has_passed = not any(task.error for task in truth.tasks)
    found = {
        "started.json": json.dumps({"timestamp": int(first.replace(tzinfo=UTC).timestamp())}),
        "finished.json": json.dumps(
            {"timestamp": int(last.replace(tzinfo=UTC).timestamp()), "passed": has_passed}
        ),
    }
    if "console" in kept:
        found["job-output.txt"] = steps_and_pods.console(truth.tasks, start)
    if not truth.reached:
        return found
    build = made_up.Build(job, "", None, "", start, "", 1, truth.reached)
    (found["instance/pod-logs/kube-apiserver.log"],) = made_up.server_logs(
        build, start, "v1.30.3", random.Random(0)
    )
    if "objects" in kept:
        saved = steps_and_pods.objects(truth.pods, truth.node_ready_s, start)
        found |= {name: text for name, text in saved.items() if "events" in kept or ".yaml" in name}
    if "node" in kept:
        for program, lines in (
            ("kubelet", _kubelet(truth, start)),
            ("containerd", _containerd(truth)),
        ):
            found[f"instance/{program}.log"] = "".join(
                _journal_line(program, start + timedelta(seconds=at), text)
                for at, text in sorted(lines)
            )
    return found


def _journal_line(program: str, moment: datetime, text: str) -> str:
    header = f'time="{moment:%Y-%m-%dT%H:%M:%S.%f}000Z" level=info'
    if program == "kubelet":
        header = f"I{moment:%m%d %H:%M:%S.%f}     287 kubelet.go:1]"
    return f"{moment:%b %d %H:%M:%S} {NODE} {program}[287]: {header} {text}\n"


def _kubelet(truth: Bootstrap, start: datetime) -> Iterator[tuple[float, str]]:
    """At its default verbosity."""

    def time(seconds: float) -> str:
        return f'"{start + timedelta(seconds=seconds):%Y-%m-%d %H:%M:%S.%f} +0000 UTC"'

    yield -3, '"Kubelet version" kubeletVersion="v1.30.3"'
    yield 4, f'"Successfully registered node" node="{NODE}"'
    if truth.node_ready_s is not None and truth.node_ready_s < 117:
        yield truth.node_ready_s, '"Fast updating node status as it just became ready"'
    for pod in (each for each in truth.pods if each.scheduled_s is not None):
        name = f'pod="{pod.namespace}/{pod.name}"'
        yield (
            pod.scheduled_s or 0,
            f'"Topology Admit Handler" podNamespace="{pod.namespace}" podName="{pod.name}"',
        )
        if pod.started_s is not None and pod.pulled_s is not None:
            yield (
                pod.started_s + 0.6,
                (
                    f'"Observed pod startup duration" {name} '
                    f"podCreationTimestamp={time(pod.created_s)} "
                    f"firstStartedPulling={time(pod.pull_from_s)} "
                    f"lastFinishedPulling={time(pod.pulled_s)} "
                    f"observedRunningTime={time(pod.started_s + 0.6)}"
                ),
            )
        for at in _failed_attempts(pod):
            said = (
                f'failed to "StartContainer" for "main" with ErrImagePull: {json.dumps(pod.error)}'
            )
            yield (
                at + 0.51,
                f'"PullImage from image service failed" err={json.dumps(pod.error)} '
                f'image="{pod.image}"',
            )
            yield at + 0.52, f'"Error syncing pod, skipping" err={json.dumps(said)} {name}'


def _containerd(truth: Bootstrap) -> Iterator[tuple[float, str]]:
    def message(text: str) -> str:
        return f"msg={json.dumps(text)}"

    container = "&ContainerMetadata{Name:main,Attempt:0,}"
    yield -9, 'msg="starting containerd" version=v1.7.15'
    for number, pod in enumerate(each for each in truth.pods if each.scheduled_s is not None):
        names = f"Name:{pod.name},Uid:u-{number},Namespace:{pod.namespace},Attempt:0,"
        sandbox = f"RunPodSandbox for &PodSandboxMetadata{{{names}}}"
        yield pod.pull_from_s - 0.5, message(sandbox)
        yield pod.pull_from_s - 0.01, message(f'{sandbox} returns sandbox id "5a{number}"')
        pull = f'PullImage "{pod.image}"'
        for at in _failed_attempts(pod):
            yield at, message(pull)
            yield at + 0.5, f"{message(f'{pull} failed')} error={json.dumps(pod.error)}"
        if pod.started_s is not None and pod.pulled_s is not None:
            create = f'CreateContainer within sandbox "5a{number}" for'
            yield pod.pull_from_s, message(pull)
            yield pod.pulled_s, message(f'{pull} returns image reference "sha256:1"')
            yield (
                pod.pulled_s + 0.01,
                message(f"{create} container {container}"),
            )
            yield (
                pod.pulled_s + 0.1,
                message(f'{create} {container} returns container id "c{number}"'),
            )
            yield pod.started_s, message(f'StartContainer for "c{number}" returns successfully')


def _failed_attempts(pod: Pod) -> list[float]:
    return [pod.pull_from_s + waited_s for waited_s in (0, 12, 38, 90)] if pod.error else []
