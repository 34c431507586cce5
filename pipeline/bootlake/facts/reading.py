"""What happened to each pod of a cluster, by its saved objects and by the logs of its nodes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from bootlake.components.fields import harmless, in_utc
from bootlake.components.objects.saved import kept_message
from bootlake.facts import pulls
from bootlake.facts.pods import ROUNDING, Pod
from bootlake.facts.pulls import Origin, Pull, Pulls, Teller
from bootlake.schema import Row

# The kinds of `component_events` that `Reading` has a method for.
KINDS = (
    *("version", "node_ready", "pod_arrived", "pod_running", "probe", "sync_failed", "pull_failed"),
    *("mount_failed", "event", "pull", "pulled", "pull_stopped", "sandbox", "container_created"),
    "container_started",
)
_AS_SAVED = (
    *("workload", "node", "images", "restart_count", "reason"),
    *("created_at", "scheduled_at", "started_at", "ready_at"),
)
_AT_ONCE = timedelta(seconds=2)  # from one thing that the kubelet does for a pod to the next
_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_METADATA = re.compile(r'([Nn]amespace|[Uu]id|[Nn]ame|[Aa]ttempt): ?"?([\w.-]+)')
_CONTAINER = re.compile(r'[Nn]ame: ?"?([\w.-]+).*returns container id "(\w+)"')
_POD_NAME = re.compile(r"([a-z0-9-]+)/([a-z0-9.-]+)|([a-z0-9.-]+)_([a-z0-9-]+)")


@dataclass
class Node:
    origin: Origin
    ready_at: datetime | None = None


class Reading:
    """`objects` are rows of `_objects`. `records` are of `KINDS`, in order, with their `node`."""

    def __init__(self, objects: list[Row], records: list[Row]) -> None:
        self.pods: dict[tuple[str, str], Pod] = {}
        self.nodes: dict[str | None, Node] = {}
        self.pulls = Pulls()
        self.is_verbose = False  # whether a kubelet logs its probes
        self._by_name: dict[str, Pod] = {}
        self._sandboxes: dict[str, Pod] = {}
        self._unstarted: set[Pod] = set()  # with a sandbox, and no container yet
        self._containers: dict[str, tuple[Pod, str]] = {}
        self._last_pod: dict[str | None, tuple[Pod, datetime]] = {}  # that went on, by node
        self._last_pull: dict[str | None, Pull] = {}
        self._asked_at: dict[tuple[Pod, str], datetime] = {}

        for row in sorted(objects, key=_as_last_seen):
            if row["kind"] != "event":
                (self._saved_pod if row["kind"] == "pod" else self._saved_node)(row)
        for row in sorted(records, key=lambda row: row["component"] == "kubelet"):
            row["attrs"] = row["attrs"] or {}
            getattr(self, f"_{row['kind']}")(row)
        for row in _once(row for row in objects if row["kind"] == "event" and row["namespace"]):
            if row["created_at"] and (
                pod := self._pod(row["namespace"], row["name"], row, row["ended_at"])
            ):
                teller: Teller = "description" if row["is_described"] else "event"
                for moment in dict.fromkeys([row["created_at"], row["ended_at"]]):
                    self._take_event(pod, row["reason"], row["message"], moment, row)
                self._take_pull(teller, pod, row["message"], row["created_at"], row)
        for pull in self.pulls.all:
            if pull.pod and pull.error and pull.ended_at:
                pull.pod.wanted_image = pull.image
                pull.pod.add_trouble("image_pull", pull.ended_at, pull.error, pull.origin)
        for pod in self.pods.values():
            pod.settle(is_verbose=self.is_verbose)

    def _pod(self, namespace: str, name: str, row: Row, moment: datetime) -> Pod | None:
        """None if the row is of an earlier pod of that name."""
        if not (pod := self.pods.get((namespace, name))):
            pod = self.pods[namespace, name] = Pod(namespace, name, _origin(row))
        self._by_name[name] = pod
        pod.is_seen |= row["kind"] != "event"
        is_earlier = pod.is_saved and pod.created_at and moment < pod.created_at - ROUNDING
        return None if is_earlier and not pod.is_static else pod

    def _named(self, text: str | None, row: Row) -> Pod | None:
        """`namespace/name`, or an old kubelet's `name_namespace`."""
        if not (found := _POD_NAME.match(text or "")):
            return None
        return self._pod(found[1] or found[4], found[2] or found[3], row, row["ts"])

    # Saved objects. A later one replaces an earlier one, and `describe` counts least.

    def _saved_pod(self, row: Row) -> None:
        pod = Pod(row["namespace"] or "default", row["name"], _origin(row), is_seen=True)
        self.pods[pod.namespace, pod.name] = self._by_name[pod.name] = pod
        for name in _AS_SAVED:
            setattr(pod, name, row[name])
        pod.is_saved, pod.finished_at = not row["is_described"], row["ended_at"]
        pod.is_static, pod.is_job = row["owner_kind"] == "Node", row["owner_kind"] == "Job"
        if not (since := pod.scheduled_at or pod.created_at):
            return
        if pod.reason in _PULL_REASONS:
            image = re.search(r'image "([^"]+)"', row["message"] or "")
            pod.wanted_image = image[1] if image else next(iter(pod.images or ()), None)
            pod.add_trouble("image_pull", since, row["message"] or pod.reason, pod.origin)
        elif not pod.scheduled_at:
            pod.add_trouble("scheduling", since, row["message"], pod.origin)
        if count := pod.restart_count:
            pod.add_restarts(count, since, row["crashed_from"], row["crashed_at"])

    def _saved_node(self, row: Row) -> None:
        self.nodes[row["name"]] = Node(_origin(row), row["ready_at"])

    # Events, saved or logged.

    def _take_event(
        self, pod: Pod, reason: str, message: str | None, moment: datetime, row: Row
    ) -> None:
        text = message or ""
        if reason == "Scheduled":
            pod.arrived(moment, None)
        elif reason == "Started" and not pod.is_seen:
            pod.running_at = max(pod.running_at or moment, moment)
        elif reason == "Pulling" and (image := re.search(r'"([^"]+)"', text)):
            self._asked_at.setdefault((pod, image[1]), moment)
        elif reason == "FailedScheduling":
            pod.add_trouble("scheduling", moment, message, _origin(row))
        elif reason in ("FailedCreatePodSandBox", "NetworkNotReady"):
            activity = "network" if re.search("(?i)network|cni", text) else "container_start"
            pod.add_trouble(activity, moment, message, _origin(row))
        elif reason in ("FailedMount", "FailedAttachVolume"):
            pod.add_trouble("container_start", moment, message, _origin(row))
        elif reason == "Unhealthy" and not text.startswith("Liveness"):
            pod.add_trouble("readiness", moment, message, _origin(row))

    def _take_pull(
        self, teller: Teller, pod: Pod, message: str | None, moment: datetime, row: Row
    ) -> None:
        image = re.search(r'"([^"]+)"', message or "")
        asked_at = self._asked_at.get((pod, image[1])) if image else None
        node = row["node"] or pod.node
        if pull := pulls.of_event(message or "", node, moment, asked_at, _origin(row)):
            pull.pod = pod
            self.pulls.tell(teller, pull)

    def _event(self, row: Row) -> None:
        attrs = row["attrs"]
        if attrs.get("kind") == "Pod" and (pod := self._named(attrs.get("object"), row)):
            message = kept_message(attrs.get("message"))
            self._take_event(pod, row["subject"], message, row["ts"], row)
            if row["subject"] == "Pulled":  # a failure has a line of its own
                self._take_pull("kubelet", pod, message, row["ts"], row)

    # The kubelet.

    def _version(self, row: Row) -> None:
        if row["component"] == "kubelet":
            self.nodes.setdefault(row["node"], Node(_origin(row)))
        else:
            self.pulls.forget_open(row["node"])

    def _node_ready(self, row: Row) -> None:
        node = self.nodes.setdefault(row["node"], Node(_origin(row)))
        if not node.ready_at or row["ts"] < node.ready_at + ROUNDING / 2:
            node.ready_at, node.origin = row["ts"], _origin(row)

    def _pod_arrived(self, row: Row) -> None:
        attrs = row["attrs"]
        self.is_verbose |= "pods" in attrs
        admitted = f"{attrs.get('podNamespace', '')}/{attrs.get('podName', '')}"
        for found in _POD_NAME.finditer(attrs.get("pods") or attrs.get("pod") or admitted):
            if pod := self._named(found[0], row):
                pod.node = pod.node or row["node"]
                pod.scheduled_at = min(filter(None, [pod.scheduled_at, row["ts"]]))

    def _pod_running(self, row: Row) -> None:
        if not (pod := self._named(row["subject"], row)):
            return
        said = row["attrs"].get
        created_at = _go_time(said("podCreationTimestamp") or said("pod.CreationTimestamp"))
        first, last = _go_time(said("firstStartedPulling")), _go_time(said("lastFinishedPulling"))
        seen = _go_time(said("observedRunningTime"))
        pod.node, pod.created_at = pod.node or row["node"], pod.created_at or created_at
        pod.running_at = pod.running_at or seen or row["ts"]
        if first and last and first < last:
            pod.pulling = pod.pulling or (first, last)

    def _probe(self, row: Row) -> None:
        attrs, self.is_verbose = row["attrs"], True
        if not (pod := self._named(row["subject"], row)):
            return
        if attrs.get("probe") == "readiness" or attrs.get("probeType") == "Readiness":
            pod.has_probe = True
            if attrs.get("status") == "ready":
                pod.first_ready_at = pod.first_ready_at or row["ts"]
            elif "probeType" in attrs and not pod.first_ready_at:
                said = kept_message(f"Readiness probe failed: {attrs.get('output')}")
                pod.add_trouble("readiness", row["ts"], said, _origin(row))

    def _sync_failed(self, row: Row) -> None:
        if not (pod := self._named(row["subject"], row)):
            return
        pod.arrived(row["ts"], row["node"])
        error = row["attrs"].get("err") or row["message"].partition("skipping: ")[2]
        found = re.search(r'(?s)with (\w+): "?(.*?)"?\]?$', error)
        reason, words = (found[1], found[2].replace('\\"', '"')) if found else (None, error)
        activity = "container_start"
        if reason in _PULL_REASONS:
            activity, image = "image_pull", re.search(r'image \\*"([^"\\]+)', words)
            pod.wanted_image = image[1] if image else pod.wanted_image
        elif reason == "CrashLoopBackOff":
            activity = "crash_loop"
        elif re.search("network is not ready|setup network|NetworkPlugin", error):
            activity = "network"
        pod.reason = pod.reason if pod.is_saved else reason or pod.reason
        pod.add_trouble(activity, row["ts"], harmless(words), _origin(row))
        if reason in _PULL_REASONS and pod.wanted_image:
            for pull in self.pulls.near(pod.wanted_image, row["ts"]):
                has_just_ended = abs((pull.ended_at or row["ts"]) - row["ts"]) < _AT_ONCE
                if pull.node == row["node"] and has_just_ended:
                    pull.pod = pod

    def _pull_failed(self, row: Row) -> None:
        error = row["attrs"].get("err") or row["message"].partition("failed: ")[2] or "it failed"
        pull = Pull(row["subject"], row["node"], row["ts"], _origin(row), row["ts"], is_timed=False)
        pull.error = harmless(error)
        self.pulls.tell("kubelet", pull)

    def _mount_failed(self, row: Row) -> None:
        if pod := self._by_name.get(row["subject"]):
            error = harmless(row["message"].rpartition(" : ")[2])
            pod.add_trouble("container_start", row["ts"], f"a mount failed: {error}", _origin(row))

    # The runtime. A pull names no pod, but comes between two things that are done for one.

    def _pull(self, row: Row) -> None:
        key, node, message = _key(row), row["node"], row["message"]
        if message.endswith(" failed"):
            self._end_pull(row, row["attrs"].get("error") or "it failed")
            return
        if " returns " in message:
            self._end_pull(row, None)
            return
        earlier = [
            x.pod for x in self.pulls.near(row["subject"], row["ts"]) if x.error and x.node == node
        ]
        pull = self.pulls.begin(key, Pull(row["subject"], node, row["ts"], _origin(row)))
        pod, went_on_at = self._last_pod.get(node, (None, row["ts"]))
        pull.pod = next(filter(None, earlier), pod if row["ts"] - went_on_at < _AT_ONCE else None)

    def _end_pull(self, row: Row, error: str | None) -> None:
        pull = self.pulls.end(row["node"], _key(row), row["ts"], error)
        if pull and not error:
            self._last_pull[row["node"]] = pull
        elif pull and not pull.pod:
            waiting = [x for x in self._unstarted if x.node == row["node"]]
            pull.pod = waiting[0] if len(waiting) == 1 else None

    def _pulled(self, row: Row) -> None:
        if row["component"] == "cri-o":
            self._end_pull(row, None)
            return
        pull, node = self.pulls.open(row["node"], _key(row)), row["node"]
        if not pull and row["duration_ms"] is not None:  # the log begins in the middle of it
            start = row["ts"] - timedelta(milliseconds=row["duration_ms"])
            pull = self.pulls.begin(_key(row), Pull(row["subject"], node, start, _origin(row)))
        size = re.search(r'size "(\d{1,18})"', row["message"])
        if pull and pull.bytes is None and size:
            pull.bytes = int(size[1])

    def _pull_stopped(self, row: Row) -> None:
        count = re.search(r"bytes read=(\d{1,18})", row["message"])
        for pull in self.pulls.near(row["subject"], row["ts"]) if count else ():
            is_over = pull.ended_at and row["ts"] - pull.ended_at > _AT_ONCE
            if count and pull.node == row["node"] and pull.bytes is None and not is_over:
                pull.bytes = int(count[1])
                return

    def _sandbox(self, row: Row) -> None:
        said = {key.lower(): value for key, value in _METADATA.findall(row["message"])}
        if "namespace" not in said or not (
            pod := self._pod(said["namespace"], row["subject"], row, row["ts"])
        ):
            return
        pod.arrived(row["ts"], row["node"])
        pod.is_static |= bool(re.fullmatch("[0-9a-f]{32}", said.get("uid", "")))
        if found := re.search(r'returns sandbox id "(\w+)"', row["message"]):
            self._sandboxes[found[1]], pod.sandbox_at = pod, pod.sandbox_at or row["ts"]
            self._last_pod[row["node"]] = pod, row["ts"]
            self._unstarted.add(pod)
        elif error := row["attrs"].get("error"):
            activity = "network" if "network" in error else "container_start"
            pod.add_trouble(activity, row["ts"], harmless(error), _origin(row))

    def _container_created(self, row: Row) -> None:
        if not (pod := self._sandboxes.get(row["subject"])):
            return
        if found := _CONTAINER.search(row["message"]):
            self._containers[found[2]] = pod, found[1]
        elif " for container " not in row["message"]:
            return
        pull = self._last_pull.pop(row["node"], None)
        if pull and pull.ended_at and row["ts"] - pull.ended_at < _AT_ONCE:
            pull.pod = pod

    def _container_started(self, row: Row) -> None:
        if known := self._containers.get(row["subject"]):
            pod, name = known
            self._unstarted.discard(pod)
            pod.starts.setdefault(name, []).append(row["ts"])
            self._last_pod[row["node"]] = pod, row["ts"]


def _as_last_seen(row: Row) -> tuple[object, ...]:
    times = (
        row[name] for name in ("created_at", "scheduled_at", "started_at", "ready_at", "ended_at")
    )
    latest = max(filter(None, [*times, row["crashed_at"]]), default=datetime.min)
    return not row["is_described"], latest, bool(row["ready_at"]), row["log_id"], row["seq"]


def _once(events: Iterable[Row]) -> list[Row]:
    """In order, those of `describe` last. Each host can have saved all, each at its own time."""
    found = {}
    for row in sorted(events, key=_as_last_seen):
        first_at = None if row["is_described"] else row["created_at"]
        found[row["namespace"], row["name"], row["reason"], row["message"], first_at] = row
    return sorted(
        found.values(),
        key=lambda row: (
            row["is_described"],
            row["created_at"] or datetime.min,
            row["reason"] != "Pulling",
        ),
    )


def _origin(row: Row) -> Origin:
    return Origin(row["log_id"], row["seq"], row["source_id"], row["line_number"])


def _key(row: Row) -> str:
    return str(row["attrs"].get("id") or row["subject"])


def _go_time(text: str | None) -> datetime | None:
    """Such as `2026-03-04 10:00:07.373640009 +0300 MSK m=+20.2`."""
    with suppress(ValueError):
        day, time, offset, *_ = (text or "").strip('"').split(" ")
        return in_utc(datetime.fromisoformat(f"{day} {time}{offset}"))
    return None
