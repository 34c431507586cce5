"""The milestones that pods and nodes give a cluster. Those that tests make later give none.

Nor do static pods, the pods of Jobs, or a saved pod that restarted long after its start. A pod is a
test's if its step or namespace is named like a test, if its stage of molecule comes after
`converge`, or if it follows three minutes in which nothing else happened.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from bootlake.facts.pods import Pod
from bootlake.facts.pulls import Origin
from bootlake.facts.reading import Reading

_OF_TESTS = re.compile(r"(?:^|-)(?:e2e|tests?|testing|sonobuoy|conformance)(?:-|$)|-\d{2,5}$")
_TEST_STAGES = ("idempotence", "side_effect", "verify", "cleanup", "destroy", "post-run")
_TEST_STEP = re.compile(
    r"(?i)^test$|\b(?:e2e|conformance|tempest|sonobuoy|tests|(?:run|smoke).*test)\b"
)
_LONGEST_LULL = timedelta(minutes=3)  # after this, a new pod is no longer of the bootstrap
_CNI = re.compile(
    r"^(?:cilium|anetd|calico-node|(?:rke2-)?canal|kindnet|(?:kube-)?flannel(?:-ds)?(?:-\w+)?"
    r"|weave-net|antrea-agent|kube-ovn-cni|ovnkube-node|kube-router|aws-node|azure-cni|sdn)$"
)
_SKEW, _LASTING = timedelta(seconds=2), timedelta(seconds=20)


class Step(NamedTuple):
    """A row of `steps` that has a time."""

    title: str
    stage: str | None
    start: datetime
    end: datetime
    is_innermost: bool
    has_failed: bool  # itself, and no step in it
    retry_count: int
    error: str | None
    depth: int
    origin: Origin


class Reached(NamedTuple):
    ts: datetime
    origin: Origin


class Bootstrap:
    """A cluster, with its servers' milestones, its build's steps, and its pods."""

    def __init__(
        self,
        start: datetime,
        milestones: dict[str, datetime],
        steps: Sequence[Step],
        reading: Reading,
    ) -> None:
        self.start, self.of_servers, self.steps, self.reading = start, milestones, steps, reading

    @cached_property
    def pods(self) -> list[Pod]:
        """Those of the bootstrap itself, in the order of their creation."""
        known = [pod for pod in self.reading.pods.values() if not pod.is_static and made_at(pod)]
        known.sort(key=lambda pod: (made_at(pod), pod.namespace, pod.name))
        tests = [each for each in self.steps if each.start > self.start and _is_test(each)]
        stages = (each.start for each in tests if each.stage in _TEST_STAGES)
        limit = min(stages, default=datetime.max)
        installs = [x for x in self.steps if x.stage == "converge" and not x.is_innermost]
        found, busy_to = list[Pod](), self.start
        signs = sorted(self.of_servers.values(), reverse=True)
        for pod in known:
            moment = made_at(pod) or self.start
            while signs and signs[-1] <= moment:
                busy_to = max(busy_to, signs.pop())
            is_late = moment > busy_to + _LONGEST_LULL and not _any_holds(installs, moment)
            if moment >= limit or (is_late and found):
                break
            if _OF_TESTS.search(pod.namespace) or _any_holds(tests, moment):
                continue
            if moment >= self.start - _SKEW:
                found.append(pod)
                busy_to = max(busy_to, moment, done_at(pod) or moment)
        return found

    @cached_property
    def by_workload(self) -> dict[str, list[Pod]]:
        """By `namespace/workload`, the one that was done first before the others."""
        found: dict[str, list[Pod]] = {}
        for pod in sorted(self.pods, key=lambda pod: done_at(pod) or datetime.max):
            found.setdefault(_goal(pod), []).append(pod)
        return found

    @cached_property
    def cni(self) -> list[Pod]:
        """The pods of the network plug-in, the first before the others."""
        return next((own for own in self.by_workload.values() if _CNI.match(own[0].workload)), [])

    @cached_property
    def dns_placed(self) -> Reached | None:
        """CoreDNS gets a node, and its sandbox, as soon as a node is ready."""
        found = []
        for pod in self.pods:
            if "dns" in pod.workload and pod.running_at and pod.scheduled_at:
                trouble = pod.troubles.get("network")
                waited_to = (
                    trouble.last_at if trouble and "not ready" in (trouble.error or "") else None
                )
                found.append(Reached(max(pod.scheduled_at, waited_to or self.start), pod.origin))
        return min(found, default=None)

    @cached_property
    def node_ready(self) -> Reached | None:
        """An object has only a node's last change, and a kubelet says nothing after 120 s."""
        nodes = self.reading.nodes.values()
        said = [
            Reached(x.ready_at, x.origin) for x in nodes if x.ready_at and x.ready_at >= self.start
        ]
        first, inferred = min(said, default=None), self.dns_placed
        return inferred if inferred and not (first and first.ts <= inferred.ts + _SKEW) else first

    @cached_property
    def families(self) -> list[str]:
        """Where readiness is known, it is not worth a milestone that a pod merely runs."""
        pods, reading = self.reading.pods.values(), self.reading
        shows_ready = reading.is_verbose or any(pod.is_saved for pod in pods)
        shows_running = any(x.sandbox_at or (x.running_at and x.created_at) for x in pods)
        of_pods = ["ready"] if shows_ready else ["running"] * shows_running
        return [*of_pods, *["node_ready"] * bool(reading.nodes)]

    @cached_property
    def milestones(self) -> dict[str, Reached]:
        found = {}
        if "node_ready" in self.families and self.node_ready:
            found["node_ready"] = self.node_ready
        for family in {"ready", "running"}.intersection(self.families):
            for goal, pods in self.by_workload.items():
                times = [
                    Reached(ts, pod.origin)
                    for pod in pods
                    if (ts := pod.first_ready_at if family == "ready" else pod.running_at)
                    if not (pod.is_job or pod.finished_at)
                ]
                if times:
                    found[f"{family}:{goal}"] = min(times)
        return found

    def untimed_milestones(self) -> list[str]:
        """Those of the workloads that are there, are not stuck, and have no time to be trusted."""
        own = set(self.pods)
        pods = [
            pod
            for pod in self.reading.pods.values()
            if not (pod.is_static or pod.is_job or _OF_TESTS.search(pod.namespace))
            if pod not in own or not is_stuck(pod)
        ]
        of_pods = set(self.families) - {"node_ready"}
        names = {f"{family}:{_goal(pod)}" for family in of_pods for pod in pods}
        has_stuck_pod = any(map(is_stuck, self.pods))
        # A pod that no log names can be on another node, or in a part that was rotated away.
        has_objects = any(pod.is_saved for pod in self.reading.pods.values())
        if not has_objects and not has_stuck_pod:
            names |= of_pods
        is_ready = any(node.ready_at for node in self.reading.nodes.values())
        # A kubelet says nothing of it before 1.26, or after 120 s.
        is_shown_not_ready = has_stuck_pod or not self.cni
        if "node_ready" in self.families and (is_ready or not is_shown_not_ready):
            names.add("node_ready")
        return sorted(names - self.milestones.keys())


def made_at(pod: Pod) -> datetime | None:
    return pod.created_at or pod.scheduled_at


def done_at(pod: Pod) -> datetime | None:
    """From when nobody has to wait for it, as far as the logs show."""
    if pod.finished_at:
        return pod.finished_at
    if pod.is_saved or pod.has_probe:
        return pod.first_ready_at
    return pod.running_at


def is_stuck(pod: Pod) -> bool:
    """A log that merely has no line for a pod's start does not show that."""
    if done_at(pod) or pod.is_untimed:
        return False
    if pod.is_saved or pod.troubles.keys() & {"image_pull", "crash_loop"}:
        return True
    # Healthy starts have the other troubles too, and Events do not say when one is over.
    if not pod.is_seen:
        return "scheduling" in pod.troubles and not pod.scheduled_at
    lasting = (pod.troubles.get(name) for name in ("network", "readiness", "scheduling"))
    return any(each and each.last_at - each.first_at >= _LASTING for each in lasting)


def _goal(pod: Pod) -> str:
    return f"{pod.namespace}/{pod.workload}"


def _is_test(step: Step) -> bool:
    return step.stage in _TEST_STAGES or (step.is_innermost and bool(_TEST_STEP.search(step.title)))


def _any_holds(steps: Iterable[Step], moment: datetime) -> bool:
    return any(step.start <= moment < step.end for step in steps)
