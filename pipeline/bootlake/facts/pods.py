"""A pod, with all that is known of its start."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from bootlake.components.objects.saved import workload_of
from bootlake.facts.pulls import Origin

ROUNDING = timedelta(seconds=2)  # objects have whole seconds
_SHORT_LIFE = timedelta(minutes=2)  # a container that dies later has not failed to start


class Trouble(NamedTuple):
    first_at: datetime
    last_at: datetime
    error: str | None
    origin: Origin


@dataclass(eq=False)
class Pod:
    """The columns of `pods`, and what its start is made of."""

    namespace: str
    name: str
    origin: Origin
    workload: str = ""
    node: str | None = None
    created_at: datetime | None = None
    scheduled_at: datetime | None = None
    started_at: datetime | None = None
    ready_at: datetime | None = None
    restart_count: int | None = None
    reason: str | None = None

    is_seen: bool = False  # by more than Events, which outlive their pods
    is_saved: bool = False  # an object says how it stood at the end
    is_static: bool = False
    is_job: bool = False
    images: list[str] = field(default_factory=list)
    sandbox_at: datetime | None = None
    running_at: datetime | None = None  # from when it ran, restarts long after aside
    first_ready_at: datetime | None = None
    finished_at: datetime | None = None
    is_untimed: bool = False  # it has restarted since, which wiped out the times of its start
    has_probe: bool = False
    pulling: tuple[datetime, datetime] | None = None  # from its first pull to its last
    troubles: dict[str, Trouble] = field(default_factory=dict)  # by activity
    wanted_image: str | None = None  # one that it could not pull
    starts: dict[str, list[datetime]] = field(default_factory=dict)  # by container

    def add_trouble(
        self, activity: str, moment: datetime, error: str | None, origin: Origin
    ) -> None:
        """A back-off says less than the error before it."""
        old = self.troubles.get(activity, Trouble(moment, moment, error, origin))
        if not error or (old.error and "ack-off" in error):
            error, origin = old.error, old.origin
        times = min(old.first_at, moment), max(old.last_at, moment)
        self.troubles[activity] = Trouble(*times, error, origin)

    def arrived(self, moment: datetime, node: str | None) -> None:
        self.node, self.scheduled_at = self.node or node, self.scheduled_at or moment

    def add_restarts(
        self, count: int, since: datetime, born: datetime | None, died: datetime | None
    ) -> None:
        """Only the last life before this one is kept. A crash loop's are all short."""
        back_offs = timedelta(seconds=sum(min(10 << n, 300) for n in range(min(count - 1, 999))))
        latest = since + back_offs + (min(count, 999) + 1) * _SHORT_LIFE
        if born and died and died - born < _SHORT_LIFE and (born < latest or not self.ready_at):
            self.add_trouble("crash_loop", max(since, born - back_offs), self.reason, self.origin)
        elif self.reason == "CrashLoopBackOff" and not born:
            self.add_trouble("crash_loop", since, self.reason, self.origin)
        else:
            self.is_untimed = True

    def settle(self, *, is_verbose: bool) -> None:
        """Settle when it ran and was first ready. The runtime knows best, and an object least.

        `is_verbose` says that the kubelets log their probes, so a pod with none is ready at once.
        """
        self.workload = self.workload or workload_of(self.name, self.node, None, None)
        self.is_static |= bool(self.node and self.name.endswith(f"-{self.node}"))
        seen_running, lasts = self.running_at, []
        for starts in self.starts.values():
            lasts.append(_end_of_crash_loop(starts))
            if lasts[-1] > starts[0]:
                self.add_trouble("crash_loop", starts[0], None, self.origin)
        if self.starts and not self.is_saved:
            self.restart_count = sum(len(starts) - 1 for starts in self.starts.values())
        saved_start = None if self.is_untimed else self.started_at
        self.running_at = max(lasts, default=None) or saved_start or seen_running
        if saved_start and self.running_at and saved_start > self.running_at + ROUNDING:
            self.running_at = saved_start  # the runtime's log ends before that
        if _has_not_got_over(self, seen_running):
            self.running_at = None
        if not self.is_saved:
            last_starts = [starts[-1] for starts in self.starts.values()]
            self.started_at = self.started_at or (
                self.running_at and max([*last_starts, self.running_at])
            )
            self.reason = None if self.running_at else self.reason
            if is_verbose and not self.has_probe:
                self.first_ready_at = self.running_at
            self.ready_at = self.first_ready_at
        elif not self.is_untimed:
            self.first_ready_at = self.ready_at or self.first_ready_at


def _has_not_got_over(pod: Pod, seen_running: datetime | None) -> bool:
    """Whether it still crashed or lacked an image at the end, though a container had started."""
    if pod.is_saved:
        return not pod.is_untimed and (not pod.started_at or pod.reason == "CrashLoopBackOff")
    if not pod.running_at:
        return False
    crash, pull = pod.troubles.get("crash_loop"), pod.troubles.get("image_pull")
    if crash and crash.first_at < pod.running_at + _SHORT_LIFE and crash.last_at > pod.running_at:
        return bool(pod.starts) or not pod.first_ready_at
    return bool(pull and pull.last_at > pod.running_at and not seen_running)


def _end_of_crash_loop(starts: list[datetime]) -> datetime:
    """The start of a container's first life that was not short."""
    for count, (start, following) in enumerate(pairwise(starts)):
        if following - start > _SHORT_LIFE + timedelta(seconds=min(10 << min(count, 5), 300)):
            return start
    return starts[-1]
