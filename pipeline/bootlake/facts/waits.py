"""The rows of `_waits`: what each stretch of a bootstrap went on.

The steps are laid down first. A step that waits is then explained by the pod that it waits for,
and that pod by what held it: a pull, a crash, or the network plug-in's own pod.
"""

import heapq
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from bootlake.facts.pods import Pod
from bootlake.facts.pulls import Origin, Pull
from bootlake.facts.readiness import Bootstrap, Step, done_at, is_stuck, made_at

WAITING_WORDS = re.compile(
    r"(?i)^(?!.*(?:down|up)load).*(?:helm|deploy)|wait|ready|rollout|status|healthy|until|\bup$"
    r"|create.cluster"
)
# A step that waits ends this soon after its pod is done: if it shows that it waits, or if not.
_POLLING, _AT_ONCE = timedelta(seconds=15), timedelta(seconds=2)
_ROUNDING = timedelta(seconds=1)
_CONTROLLERS_START = timedelta(seconds=30)  # at most, from a server's start to the first pod
_AFTER_THE_END = timedelta(minutes=15)  # steps are kept for so long after the last milestone
_CLEANING_UP = ("post-run", "cleanup-run", "cleanup", "destroy")
_MOST_QUEUED = 200  # pulls before one that are looked at


class Wait(NamedTuple):
    from_ts: datetime
    to_ts: datetime
    activity: str
    subject: str | None = None
    origin: Origin | None = None
    error: str | None = None
    is_final: bool = False
    step: Step | None = None
    pod: Pod | None = None


def laid_over(waits: Iterable[Wait]) -> list[Wait]:
    """In order, and with no overlap: where several hold, the last counts."""
    layers = [wait for wait in waits if wait.from_ts < wait.to_ts]
    edges = sorted({moment for wait in layers for moment in wait[:2]})
    coming = sorted(range(len(layers)), key=lambda place: layers[place].from_ts, reverse=True)
    found, active, last = list[Wait](), list[int](), None
    for start, end in pairwise(edges):
        while coming and layers[coming[-1]].from_ts <= start:
            heapq.heappush(active, -coming.pop())
        while active and layers[-active[0]].to_ts <= start:
            heapq.heappop(active)
        if active and active[0] == last:
            found[-1] = found[-1]._replace(to_ts=end)
        elif active:
            found.append(layers[-active[0]]._replace(from_ts=start, to_ts=end))
        last = active[0] if active else None
    return found


def within(waits: Iterable[Wait], start: datetime, end: datetime) -> list[Wait]:
    own = (wait for wait in waits if wait.to_ts > start and wait.from_ts < end)
    return [x._replace(from_ts=max(x.from_ts, start), to_ts=min(x.to_ts, end)) for x in own]


class Waits:
    def __init__(self, bootstrap: Bootstrap, logged_to: datetime) -> None:
        self._own = bootstrap
        reached = [each.ts for each in bootstrap.milestones.values()]
        self._last = max([bootstrap.start, *bootstrap.of_servers.values(), *reached])
        begun = filter(None, map(made_at, bootstrap.pods))
        # Nothing says for how long a pod stayed stuck after the last line of any log.
        self._end = max([logged_to, self._last, *begun]) + 2 * _ROUNDING
        self.of_pod = cache(self._of_pod)
        self._pulls: dict[object, list[Pull]] = {}  # by pod and by node, in the order of their ends
        for pull in sorted(_with_windows(bootstrap), key=self._end_of):
            for key in (pull.pod, ("node", pull.node)):
                self._pulls.setdefault(key, []).append(pull)

    def by_goal(self) -> Iterator[tuple[str, list[Wait]]]:
        own = self._own
        yield "", self._of_build()
        yield "node_ready", self._of_node(None)
        for goal, pods in own.by_workload.items():
            yield goal, self.of_pod(next((x for x in pods if done_at(x) or is_stuck(x)), pods[0]))
        for name, ts in own.of_servers.items():
            if name.startswith("group:"):
                yield name, self._of_group(name, ts)

    def _of_build(self) -> list[Wait]:
        own = self._own
        steps = [x for x in own.steps if x.start < self._last + _AFTER_THE_END or x.has_failed]
        steps.sort(key=lambda step: (step.depth, step.end))  # of two at once, the later holds it up
        failures = (x for x in steps if x.has_failed and x.stage not in _CLEANING_UP)
        failure = min(failures, key=lambda step: step.end, default=None)
        begin = min([own.start, *(step.start for step in steps)])
        of_steps = laid_over(
            Wait(x.start, x.end, "step", x.title, x.origin, x.error, x is failure, x) for x in steps
        )
        found = []
        for wait in of_steps:
            assert wait.step
            deeper = within(self._waited_for(wait.step, wait.is_final), *wait[:2])
            deeper = [
                x._replace(step=wait.step, is_final=x.is_final and wait.is_final) for x in deeper
            ]
            if any(each.is_final for each in deeper):
                wait = wait._replace(is_final=False)
            found += laid_over([wait, *deeper]) if deeper else [wait]
        unknown = Wait(begin, self._end, "unknown")
        return laid_over(
            [unknown, *(x._replace(is_final=False) for x in self._with_no_step), *found]
        )

    @cached_property
    def _done(self) -> list[tuple[datetime, Pod]]:
        pods = ((done_at(pod), pod) for pod in self._own.pods)
        return sorted(((ts, pod) for ts, pod in pods if ts), key=lambda each: each[0])

    @cached_property
    def _early_pulls(self) -> list[Wait]:
        """Those of kubeadm, before there is a kubelet."""
        pulls = (x for x in self._own.reading.pulls.all if x.started_at < self._own.start)
        return laid_over(map(self._of_pull, pulls))

    @cached_property
    def _with_no_step(self) -> list[Wait]:
        """Each moment goes to the pod that is done next."""
        own = self._own
        first_pod = next(filter(None, map(made_at, own.pods)), own.start)
        layers = []
        if first_pod < own.start + _CONTROLLERS_START:
            layers.append(Wait(own.start, first_pod, "control_plane"))
        if own.cni:  # no line shows why it came no sooner, so this is never taken for a cause
            cni = own.cni[0]
            layers.append(Wait(first_pod, made_at(cni) or first_pod, "network", cni.workload))
        layers += self._of_node(None)
        pods = [*filter(is_stuck, own.pods), *(pod for _, pod in reversed(self._done))]
        return laid_over([*layers, *(wait for pod in pods for wait in self.of_pod(pod))])

    def _waited_for(self, step: Step, has_failed: bool) -> list[Wait]:
        """It waits if it ends just after a pod is done, or if it fails while one is stuck."""
        own = self._own
        if step.start < own.start:
            pulls = [
                x
                for x in self._early_pulls
                if step.start <= x.from_ts and x.to_ts <= step.end + _ROUNDING
            ]
            # One script can make the whole cluster. Then only the pods can say more.
            is_script = step.is_innermost and step.end > own.start
            return [
                *pulls,
                *(self._with_no_step if is_script else ()),
                *self._stuck(step, has_failed),
            ]
        first, last = (
            find(self._done, moment, key=lambda each: each[0])
            for find, moment in ((bisect_left, step.start), (bisect_right, step.end + _ROUNDING))
        )
        pods = self._done[first:last] if step.is_innermost else []
        if evident := [(ts, pod) for ts, pod in pods if _shows_waiting(step, pod)]:
            pods = evident if step.end - evident[-1][0] <= _POLLING or has_failed else []
        elif pods and step.end - pods[-1][0] > min(_AT_ONCE, (step.end - step.start) / 10):
            pods = []
        return [
            *(wait for _, pod in pods for wait in self.of_pod(pod)),
            *self._stuck(step, has_failed),
        ]

    def _stuck(self, step: Step, has_failed: bool) -> list[Wait]:
        """Of the pods that a step waited for in vain, one that it made, and that had a node."""
        if not has_failed or step.end - step.start <= _POLLING:
            return []
        pods = [x for x in self._own.pods if is_stuck(x) and _shows_waiting(step, x)]
        pods = [x for x in pods if (made_at(x) or step.end) < step.end and self.of_pod(x)]
        pod = max(pods, key=lambda x: (_is_made_in(step, x), bool(x.scheduled_at)), default=None)
        return self.of_pod(pod) if pod else []

    def _of_group(self, name: str, moment: datetime) -> list[Wait]:
        """An operator that has just started, and that is named like the API group, has made it."""
        makers = [
            pod
            for pod in self._own.pods
            if len(word := pod.workload.partition("-")[0]) > 4 and word in name
            if pod.running_at and moment - 2 * _POLLING <= pod.running_at <= moment + _ROUNDING
        ]
        if not makers:
            return []
        pod = max(makers, key=lambda x: ("operator" in x.workload, x.running_at))
        starting = _wait_of(pod, "readiness", pod.running_at or moment, moment)
        return within(laid_over([starting, *self.of_pod(pod)]), self._own.start, moment)

    def _of_node(self, node: str | None) -> list[Wait]:
        """What held the network plug-in's pod, and then the wait for its network."""
        own = self._own
        if not own.cni:
            return []
        pod = next((each for each in own.cni if each.node == node), own.cni[0])
        ready_at = self._ready_at(node)
        waits = [
            x._replace(activity="network") if x.activity == "readiness" else x
            for x in self.of_pod(pod)
        ]
        if ready_at and pod.running_at:
            waits.insert(0, _wait_of(pod, "network", pod.running_at, ready_at))
        return within(laid_over(waits), own.start, ready_at or self._end)

    def _ready_at(self, node: str | None) -> datetime | None:
        """A node that has been unready since has lost the time of its start."""
        own, known = self._own, self._own.reading.nodes.get(node)
        first = own.node_ready and own.node_ready.ts
        is_sound = first and known and known.ready_at and known.ready_at < first + _AFTER_THE_END
        return known.ready_at if known and is_sound else first

    def _of_pod(self, pod: Pod) -> list[Wait]:
        """From its creation until it is done. If it never is, the last of them is final."""
        end = done_at(pod) or (self._end if is_stuck(pod) else None)
        if not (start := made_at(pod)) or not end or (pod.is_untimed and not pod.running_at):
            return []
        scheduled_at = pod.scheduled_at or (start if pod.node else end)
        running_at = pod.running_at or end

        def wait(activity: str, since: datetime, until: datetime) -> Wait:
            own, trouble = _wait_of(pod, activity, since, until), pod.troubles.get(activity)
            return own._replace(origin=trouble.origin, error=trouble.error) if trouble else own

        layers = [
            wait("scheduling", start, scheduled_at),
            wait("container_start", scheduled_at, running_at),
        ]
        if not (pod.finished_at or pod.is_job):  # the work of a Job has no name but its step's
            layers.append(wait("readiness", running_at, end))
        if crash := pod.troubles.get("crash_loop"):
            layers.append(wait("crash_loop", crash.first_at, running_at))
        has_network_at = scheduled_at
        if trouble := pod.troubles.get("network"):
            # The wait for the next attempt is the fault of the error before it.
            has_network_at = pod.sandbox_at or min(trouble.last_at + _POLLING, running_at)
            has_network_at = has_network_at if pod.running_at or pod.sandbox_at else end
            cni = self._own.cni[0].workload if self._own.cni else None
            layers.append(wait("network", scheduled_at, has_network_at)._replace(subject=cni))
        layers += within(self._pulls_of(pod, scheduled_at, running_at), scheduled_at, running_at)
        waits = within(laid_over(layers), start, end)
        if not done_at(pod) and waits:
            waits[-1] = waits[-1]._replace(is_final=True)
        return self._with_the_cni(pod, waits, has_network_at)

    def _with_the_cni(self, pod: Pod, waits: list[Wait], has_network_at: datetime) -> list[Wait]:
        """A pod that waits for a ready node is a victim. Until the CNI's pod, nothing says why."""
        own, ready_at = self._own, self._ready_at(pod.node)
        if pod in own.cni or not waits or has_network_at < (ready_at or self._end) - _ROUNDING:
            return waits
        scheduling = pod.troubles.get("scheduling")
        blames_node = "network" in pod.troubles or (
            scheduling and "not-ready" in (scheduling.error or "")
        )
        if not ready_at and not blames_node and not any(map(is_stuck, own.cni)):
            return waits
        until = min(ready_at or self._end, has_network_at)
        of_node = within(self._of_node(pod.node), waits[0].from_ts, until)
        if not ready_at and not any(each.is_final for each in of_node):
            last = waits[-1]._replace(
                activity="network", subject=own.cni[0].workload if own.cni else None
            )
            return [last]
        return [*of_node, *within(waits, until, self._end)]

    def _pulls_of(self, pod: Pod, start: datetime, end: datetime) -> Iterator[Wait]:
        """Its own come last, over the back-offs between them and the queue before them."""
        own = self._pulls.get(pod, [])
        for pull in own:
            if pull.includes_queue:
                yield self._of_pull(pull)
        if trouble := pod.troubles.get("image_pull"):
            image = pod.wanted_image or f"the images of {pod.workload}"
            tries = [pull for pull in own if pull.image == image]
            since = min([trouble.first_at, *(pull.started_at for pull in tries)])
            until = next((self._end_of(pull) for pull in tries if not pull.error), end)
            yield Wait(since, until, "image_pull", image, trouble.origin, trouble.error, pod=pod)
        done = [pull for pull in own if not pull.error and not pull.includes_queue]
        for pull in done:
            asked_at = pod.pulling[0] if pod.pulling else pod.sandbox_at or start
            yield from self._queue_before(pull, asked_at)
        yield from map(self._of_pull, done)
        for pull in own:
            if pull.includes_queue:  # the kubelet pulls one image at a time
                span = pull.started_at, self._end_of(pull)
                before = [x for x in self._ended_in(pod.node, *span) if x.pod is not pod]
                yield from within(map(self._of_pull, reversed(before)), *span)

    def _queue_before(self, pull: Pull, earliest: datetime) -> Iterator[Wait]:
        """The kubelet pulls one image at a time, so a pull that is queued is another's fault."""
        if pull.queued_s is not None:
            earliest = pull.started_at - timedelta(seconds=pull.queued_s)
            yield self._of_pull(pull)._replace(from_ts=earliest, to_ts=pull.started_at)
        turn = pull.started_at
        for other in reversed(self._ended_in(pull.node, earliest, turn + _ROUNDING)):
            if other is not pull and other.started_at < turn <= self._end_of(other) + _ROUNDING:
                yield from within([self._of_pull(other)], earliest, turn)
                turn = other.started_at

    def _ended_in(self, node: str | None, start: datetime, end: datetime) -> list[Pull]:
        pulls = self._pulls.get(("node", node), [])
        first, last = (bisect_right(pulls, moment, key=self._end_of) for moment in (start, end))
        return pulls[max(first, last - _MOST_QUEUED) : last]

    def _end_of(self, pull: Pull) -> datetime:
        return pull.ended_at or self._end

    def _of_pull(self, pull: Pull) -> Wait:
        span = pull.started_at, self._end_of(pull)
        return Wait(*span, "image_pull", pull.image, pull.origin, pull.error, pod=pull.pod)


def _wait_of(pod: Pod, activity: str, start: datetime, end: datetime) -> Wait:
    return Wait(start, end, activity, pod.workload, pod.origin, pod=pod)


def _with_windows(bootstrap: Bootstrap) -> list[Pull]:
    """Where no log has a pod's pulls, the kubelet's window around them stands for one."""
    pulls = list(bootstrap.reading.pulls.all)
    known = {pull.pod for pull in pulls if pull.is_timed}
    for pod in bootstrap.reading.pods.values():
        if pod.pulling and pod not in known:
            images = set(pod.images or filter(None, [pod.wanted_image]))
            image = images.pop() if len(images) == 1 else f"the images of {pod.workload}"
            start, end = pod.pulling
            pulls.append(
                Pull(image, pod.node, start, pod.origin, end, includes_queue=True, pod=pod)
            )
    return pulls


def _is_made_in(step: Step, pod: Pod) -> bool:
    return step.start - _ROUNDING <= (made_at(pod) or datetime.min) <= step.end


def _shows_waiting(step: Step, pod: Pod) -> bool:
    is_its_own = (made_at(pod) or datetime.min) > step.start
    return bool(step.retry_count or WAITING_WORDS.search(step.title) or is_its_own)
