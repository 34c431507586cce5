"""What is kept of a saved object, and the names by which pods are known from night to night."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from bootlake.components.fields import harmless

_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"  # Kubernetes' alphabet for suffixes
# That of a ReplicaSet, or the minute of a CronJob's Job.
_OF_OWNER = re.compile(rf"-(?:{_RANDOM}{{6,10}}|\d{{8,10}})$")
_OF_POD = re.compile(rf"(?:-{_RANDOM}{{6,10}}|-\d{{8,10}})?-{_RANDOM}{{5}}$|-\d{{1,3}}$")
# The others can quote a command, or what it printed.
_KEPT_MESSAGES = re.compile(
    r"(?:Pulling|pulling|Successfully pulled|Container|Failed to pull|Back-off pulling) image .*"
    r"|\d+/\d+ nodes are available.*|no nodes available.*|network is not ready.*"
    r"|Failed to create pod sandbox.*|MountVolume.*|Unable to (?:attach or )?mount.*"
    r"|[Bb]ack-off (?:\S+ )?restarting failed container|(?:rpc error: .{0,40})?failed to pull .*"
    r'|\w+ probe failed(?:: (?:HTTP probe failed with statuscode: \d+|(?:Get "|dial tcp).*))?'
)
_PREFIX = re.compile(r"\(combined from similar events\): |spec\.\w+\{[^}]*\}: ")


@dataclass(slots=True)
class Saved:
    """The columns of `_objects`."""

    kind: str
    namespace: str | None
    name: str
    line_number: int = field(default=0, repr=False)
    uid: str | None = None
    workload: str | None = None
    owner_kind: str | None = None
    node: str | None = None
    images: list[str] | None = None
    created_at: datetime | None = None
    scheduled_at: datetime | None = None
    started_at: datetime | None = None
    ready_at: datetime | None = None
    crashed_from: datetime | None = None
    crashed_at: datetime | None = None
    ended_at: datetime | None = None
    restart_count: int | None = None
    reason: str | None = None
    message: str | None = None
    is_described: bool = False


def kept_message(text: str | None) -> str | None:
    found = _KEPT_MESSAGES.match(_PREFIX.sub("", (text or "")[:8000], count=1))
    return harmless(found[0]) if found else None


def workload_of(pod: str, node: str | None, owner_kind: str | None, owner: str | None) -> str:
    """A log names no owner. Then the pod's own name has to show it."""
    if node and pod.endswith(f"-{node}"):
        return pod.removesuffix(f"-{node}")
    if owner and owner_kind != "Node":
        return _OF_OWNER.sub("", owner) if owner_kind in ("ReplicaSet", "Job") else owner
    return _OF_POD.sub("", pod)
