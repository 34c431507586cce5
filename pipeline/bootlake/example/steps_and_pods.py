"""A made-up build's console and saved objects. Times are seconds from its cluster's start."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import yaml

from bootlake.example.made_up import DNS

NODE = "n1"
DNS_IMAGE = "registry.k8s.io/coredns/coredns:v1.11.1"
_INGRESS_IMAGE = "registry.k8s.io/ingress-nginx/controller:v1.11.1"
_PLAYBOOK = "[untrusted : example.org/acme/jobs/run.yaml@main]"
_SUFFIX = "bcdfghjklmnpqrstvwxz2456789"


@dataclass(frozen=True)
class Task:
    title: str
    start_s: float
    end_s: float
    stage: str = "converge"
    error: str | None = None


@dataclass(frozen=True)
class Pod:
    """Its image is pulled from a second after it has its node. A time that never came is None."""

    namespace: str
    workload: str
    name: str
    image: str
    created_s: float
    scheduled_s: float | None
    pulled_s: float | None = None
    started_s: float | None = None
    ready_s: float | None = None
    error: str | None = None  # of its pull

    @property
    def pull_from_s(self) -> float:
        return (self.scheduled_s or 0) + 1


def pod_name(workload: str, rng: random.Random) -> str:
    return f"{workload}-{''.join(rng.choices(_SUFFIX, k=5))}"


def of_cilium(
    reached: Mapping[str, float], lead_s: float, factor: float, rng: random.Random
) -> tuple[list[Task], list[Pod], float]:
    """Tasks, pods, and when the node is ready. All that `factor` adds goes on Cilium's pull."""
    dns_s, group_s, service_s = (
        reached[n] for n in (DNS, "group:cilium.io", "service:ingress/controller")
    )
    helm_s = dns_s + 0.6 * (group_s - dns_s) / factor
    node_s, helm_end_s = group_s + 4, group_s + rng.uniform(6, 7)
    edges = {
        "containerd : Install packages": 4 - lead_s,
        "kubernetes : Download binaries": -0.6 * lead_s,
        "kubernetes : Pull the control plane's images": -0.3 * lead_s,
        "kubernetes : Initialize cluster": -6,
        "helm : Download Helm": dns_s + 0.5,
        "cilium : Upload Helm chart": (dns_s + helm_s) / 2,
        "cilium : Deploy Helm chart": helm_s,
        "ingress : Upload Helm chart": helm_end_s,
        "ingress : Deploy Helm chart": service_s - 1,
    }
    ends = [*list(edges.values())[1:], service_s + 13]
    tasks = [
        Task(title, start, end) for (title, start), end in zip(edges.items(), ends, strict=True)
    ]

    def pod(namespace: str, workload: str, image: str, times: Sequence[float]) -> Pod:
        created_s, scheduled_s, pulled_s, started_s, ready_s = times
        name = pod_name(workload, rng)
        return Pod(
            namespace, workload, name, image, created_s, scheduled_s, pulled_s, started_s, ready_s
        )

    cilium = f"quay.io/cilium/cilium:v1.16.{int(factor > 1)}"
    of_cni = helm_s + 1, helm_s + 1, group_s - 3, group_s - 2, group_s + 5
    of_dns = dns_s + 12, node_s, node_s + 3, node_s + 4, node_s + 5
    pods = [
        pod("kube-system", "cilium", cilium, of_cni),
        pod("kube-system", "coredns", DNS_IMAGE, of_dns),
    ]
    of_ingress = [service_s + each for each in (0, 0, 5, 6, rng.uniform(11, 12))]
    pods.append(pod("ingress", "controller", _INGRESS_IMAGE, of_ingress))
    return tasks, pods, node_s


def console(tasks: Sequence[Task], start: datetime) -> str:
    """Zuul's lines for a playbook whose one task runs molecule."""
    has_failed = any(task.error for task in tasks)
    first_s, last_s = tasks[0].start_s, tasks[-1].end_s
    lines = [
        (first_s - 3, f"RUN START: {_PLAYBOOK}"),
        (first_s - 2, "TASK [Run Molecule scenario]"),
        *((at, f"instance | {text}") for at, text in _nested(tasks)),
        (last_s + 0.1, f"instance | {'ERROR' if has_failed else 'changed'}"),
        (last_s + 0.2, "PLAY RECAP"),
        (last_s + 0.2, f"instance | ok: 1 changed: 1 unreachable: 0 failed: {int(has_failed)}"),
        (last_s + 0.3, f"RUN END RESULT_NORMAL: {_PLAYBOOK}"),
    ]
    return "".join(f"{start + timedelta(seconds=at)} | {text}\n" for at, text in lines)


def _nested(tasks: Sequence[Task]) -> Iterator[tuple[float, str]]:
    for task, before, after in zip(tasks, [None, *tasks], [*tasks[1:], None], strict=False):
        if not before or before.stage != task.stage:
            yield task.start_s, f"INFO     aio ➜ {task.stage}: Executing"
        yield task.start_s, f"TASK [{task.title}] ".ljust(76, "*") + "***"
        failure = f'fatal: [instance]: FAILED! => {{"changed": false, "msg": "{task.error}"}}'
        yield task.end_s, failure if task.error else "changed: [instance]"
        if not after or after.stage != task.stage:
            yield task.end_s, "PLAY RECAP " + "*" * 68
            yield (
                task.end_s,
                f"instance : ok=9 changed=9 unreachable=0 failed={int(bool(task.error))}",
            )
            ending = "Failed" if task.error else "Successful"
            yield task.end_s, f"INFO     aio ➜ {task.stage}: Executed: {ending}"


def objects(pods: Sequence[Pod], node_s: float | None, start: datetime) -> dict[str, str]:
    """By their paths in the build's folder. Each pod has its YAML, and its description."""
    ready = _condition("Ready", node_s, start)
    metadata = {"creationTimestamp": _stamp(4, start), "name": NODE}
    node = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata,
        "status": {"conditions": [ready]},
    }
    files = {f"instance/objects/cluster/node/{NODE}.yaml": _yaml(node)}
    for pod in pods:
        path = f"instance/objects/namespaced/{pod.namespace}/pods/{pod.name}"
        files[f"{path}.yaml"] = _yaml(_saved(pod, start))
        if pod.scheduled_s is not None:
            files[f"{path}.txt"] = _described(pod, start)
    return files


def _yaml(saved: Mapping[str, object]) -> str:
    return yaml.dump(saved, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper))


def _stamp(seconds: float, start: datetime) -> str:
    return f"{start + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def _condition(kind: str, since_s: float | None, start: datetime) -> dict[str, str]:
    time = _stamp(5 if since_s is None else since_s, start)
    return {"type": kind, "status": str(since_s is not None), "lastTransitionTime": time}


def _saved(pod: Pod, start: datetime) -> dict[str, object]:
    back_off = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{pod.image}"'}
    state: object = {"waiting": back_off}
    if pod.started_s is not None:
        state = {"running": {"startedAt": _stamp(pod.started_s, start)}}
    has_node = pod.scheduled_s is not None
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "creationTimestamp": _stamp(pod.created_s, start),
            "name": pod.name,
            "namespace": pod.namespace,
            "ownerReferences": [{"kind": "DaemonSet", "name": pod.workload}],
        },
        "spec": {
            "containers": [{"name": "main", "image": pod.image}],
            "nodeName": NODE if has_node else None,
        },
        "status": {
            "conditions": [
                _condition("PodScheduled", pod.scheduled_s, start),
                _condition("Ready", pod.ready_s, start),
            ],
            "containerStatuses": [{"name": "main", "restartCount": 0, "state": state}] * has_node,
            "phase": "Pending" if pod.started_s is None else "Running",
        },
    }


def _described(pod: Pod, start: datetime) -> str:
    def time(seconds: float | None) -> str:
        return f"{start + timedelta(seconds=seconds or 0):%a, %d %b %Y %H:%M:%S} +0000"

    state = "Waiting\n      Reason:       ImagePullBackOff"
    event = f'Warning  Failed     14m  kubelet  Failed to pull image "{pod.image}": {pod.error}'
    if pod.pulled_s is not None:
        state, took_s = (
            f"Running\n      Started:      {time(pod.started_s)}",
            pod.pulled_s - pod.pull_from_s,
        )
        event = (
            f'Normal  Pulled     14m  kubelet  Successfully pulled image "{pod.image}" '
            f"in {took_s:.3f}s ({took_s:.3f}s including waiting)"
        )
    return (
        f"Name:             {pod.name}\n"
        f"Namespace:        {pod.namespace}\n"
        f"Node:             {NODE}/172.18.0.2\n"
        f"Start Time:       {time(pod.scheduled_s)}\n"
        f"Controlled By:  DaemonSet/{pod.workload}\n"
        "Containers:\n"
        "  main:\n"
        f"    Image:          {pod.image}\n"
        f"    State:          {state}\n"
        "    Restart Count:  0\n"
        "Events:\n"
        "  Type    Reason     Age  From     Message\n"
        "  ----    ------     ---  ----     -------\n"
        f"  Normal  Scheduled  14m  default-scheduler  Successfully assigned {pod.name} to {NODE}\n"
        f"  {event}\n"
    )
