"""The attempts to pull an image. The runtime, the kubelet and Events can all tell of the same."""

import re
from bisect import bisect, insort
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, NamedTuple

from bootlake.components.fields import harmless

if TYPE_CHECKING:
    from bootlake.facts.pods import Pod

Teller = Literal["runtime", "kubelet", "event", "description"]
_GO_DURATION = r"(?:[\d.]+(?:h|ms|m|s|µs|us|ns))+"
_PULLED = re.compile(
    rf'Successfully pulled image "([^"]+)"(?: in ({_GO_DURATION}))?'
    rf"(?: \(({_GO_DURATION}) including waiting\))?(?:\. Image size: (\d{{1,18}}) bytes)?"
)
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "us": 1e-6, "ns": 1e-9}
_NEAREST, _START = 100, attrgetter("started_at")  # so many nodes can pull one image at once
_SAME = timedelta(seconds=2)  # between the ends that two logs give one pull
_ROUGHLY_SAME = timedelta(minutes=2)  # if one is `describe`


class Origin(NamedTuple):
    """The record that shows something."""

    log_id: str
    seq: int
    source_id: str
    line_number: int


@dataclass(eq=False)
class Pull:
    """The columns of `pulls`, and what ties it to a pod."""

    image: str
    node: str | None
    started_at: datetime
    origin: Origin
    ended_at: datetime | None = None
    is_timed: bool = True  # else only its end is known, and stands for its start too
    includes_queue: bool = False  # then it began when it was asked for
    queued_s: float | None = None
    bytes: int | None = None
    error: str | None = None
    pod: "Pod | None" = None
    tellers: set[Teller] = field(default_factory=set)

    @property
    def duration_s(self) -> float | None:
        if not (self.ended_at and self.is_timed):
            return None
        return max((self.ended_at - self.started_at).total_seconds(), 0)  # a clock can be set back


@lru_cache(maxsize=1024)
def full_name(image: str) -> str:
    """As a runtime completes it: `web` is `docker.io/library/web:latest`."""
    first, slash, _ = image.partition("/")
    if not slash:
        image = f"docker.io/library/{image}"
    elif not re.search(r"[.:]|^localhost$", first):
        image = f"docker.io/{image}"
    name, at, digest = image.partition("@")
    if at:
        return f"{re.sub(r':[^/:]+$', '', name)}@{digest}"
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"


class Pulls:
    """Tell it of the runtime's first, whose times are the best."""

    def __init__(self) -> None:
        self.all: list[Pull] = []
        self._of_image: defaultdict[str, list[Pull]] = defaultdict(list)
        self._open: defaultdict[tuple[str | None, str], list[Pull]] = defaultdict(list)

    def near(self, image: str, moment: datetime) -> list[Pull]:
        """The pulls of an image that began around then, in order."""
        pulls = self._of_image[full_name(image)]
        place = bisect(pulls, moment, key=_START)
        return pulls[max(place - _NEAREST, 0) : place + _NEAREST]

    def begin(self, key: str, pull: Pull) -> Pull:
        """A runtime's. Its later lines have that `key`: the image, or the id of the request."""
        self._open[pull.node, key].append(self._added(pull, "runtime"))
        return pull

    def open(self, node: str | None, key: str) -> Pull | None:
        return next(iter(self._open[node, key]), None)

    def end(self, node: str | None, key: str, moment: datetime, error: str | None) -> Pull | None:
        if pull := self.open(node, key):
            pull.ended_at, pull.error = moment, error and harmless(error)
            self._open[node, key].remove(pull)
        return pull

    def forget_open(self, node: str | None) -> None:
        """The runtime has started again, and they will never end."""
        for key in [key for key in self._open if key[0] == node]:
            del self._open[key]

    def tell(self, teller: Teller, pull: Pull) -> None:
        """One that has ended. If it is known, this only adds to what is known of it."""
        limit = _ROUGHLY_SAME if teller == "description" else _SAME

        def distance(other: Pull) -> timedelta:
            return abs((other.ended_at or other.started_at) - (pull.ended_at or pull.started_at))

        alike = [
            other
            for other in self.near(pull.image, pull.started_at)
            if bool(other.error) == bool(pull.error) and teller not in other.tellers
            if pull.node is None or other.node in (None, pull.node)
            if pull.pod is None or other.pod in (None, pull.pod) or other.tellers == {"runtime"}
            # A failure that `describe` has stands for any number of attempts.
            if distance(other) <= limit or (pull.error and teller == "description")
        ]
        if not (same := min(alike, key=distance, default=None)):
            self._added(pull, teller)
            return
        same.tellers.add(teller)
        same.pod, same.node = pull.pod or same.pod, same.node or pull.node
        same.bytes = pull.bytes if same.bytes is None else same.bytes
        same.queued_s = pull.queued_s if same.queued_s is None else same.queued_s

    def _added(self, pull: Pull, teller: Teller) -> Pull:
        pull.tellers.add(teller)
        self.all.append(pull)
        insort(self._of_image[full_name(pull.image)], pull, key=_START)
        return pull


def of_event(
    message: str, node: str | None, moment: datetime, asked_at: datetime | None, origin: Origin
) -> Pull | None:
    """The pull that has ended with this Event. Before 1.19 only `asked_at` says when it began."""
    if failed := re.match(r'(?s)Failed to pull image "([^"]+)": (.*)', message):
        return Pull(failed[1], node, moment, origin, moment, False, error=harmless(failed[2]))
    if not (found := _PULLED.match(message)):
        return None
    pull = Pull(found[1], node, asked_at or moment, origin, moment, is_timed=bool(asked_at))
    pull.bytes = int(found[4]) if found[4] else None
    if (took_s := _seconds(found[2])) is not None:
        pull.started_at, pull.is_timed = moment - timedelta(seconds=took_s), True
        if (waited_s := _seconds(found[3])) is not None:
            pull.queued_s = round(max(waited_s - took_s, 0), 6)
    pull.includes_queue = pull.queued_s is None
    return pull


def _seconds(duration: str | None) -> float | None:
    parts = re.findall(r"(\d{1,6}(?:\.\d+)?)(\D+)", duration or "")
    return sum(float(count) * _SECONDS.get(unit, 0) for count, unit in parts) if parts else None
