"""What is known of a CI build."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import IO, Any, NamedTuple

from bootlake.errors import InputError
from bootlake.read.files import EPOCH

_MAX_SIDECAR_MIB = 16
_SINGLE_FACTS = ("revision", "url", "started_at", "finished_at", "recap")
LABEL_KEY = re.compile(r"[\w./-]+")
NO_RESULT = "none"  # a job's recaps show neither
# By outcome, the words of Prow, Zuul, GitHub, Jenkins and GitLab. The first that fits holds.
_RESULTS = {
    "failed": "FAIL|ERROR|TIME.*OUT|RETRY|DISK_FULL|LOST|UNSTABLE|CONFLICT|EXCEPTION|NO_HANDLE",
    "passed": "^(SUCCE|PASS|OK$)",
    "aborted": "ABORT|CANCEL|SKIP|NOT_BUILT|^(STALE|ACTION_REQUIRED|MANUAL|NO_JOBS|DEQUEUED)$",
    "running": "^(RUNNING|PENDING|TRIGGERED|SCHEDUL(ING|ED)|CREATED|PREPARING|WAITING_FOR_.*)$",
    "unknown": "^(UNKNOWN|NEUTRAL)$",
}


def outcome_of(result: str) -> str | None:
    fitting = (name for name, words in _RESULTS.items() if re.search(words, result.upper()))
    return next(fitting, None)


class Facts(NamedTuple):
    """What one sidecar says."""

    labels: Mapping[str, Any] = {}
    revision: Any = None
    url: Any = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    recap: str | None = None  # the result that the job's output shows, or `NO_RESULT`
    modified_at: datetime | None = None
    size: int = 0

    @property
    def says_nothing(self) -> bool:
        return not self.labels and not any(getattr(self, name) for name in _SINGLE_FACTS)


@dataclass
class Build:
    """What the sidecars of one folder say together."""

    path: str | None = None  # the folder; None for a log that has no sidecars
    said: dict[str, Facts] = field(default_factory=dict)  # by the sidecar's name
    labels: dict[str, str] = field(default_factory=dict)
    revision: str | None = None
    url: str | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    recap: str | None = None
    damage: dict[str, str] = field(default_factory=dict)  # by path, why a sidecar cannot be read

    def add(self, facts: "Facts | Build") -> None:
        """The first to give a fact is believed."""
        self.labels = {**facts.labels, **self.labels}
        for name in _SINGLE_FACTS:
            setattr(self, name, getattr(self, name) or getattr(facts, name))

    @property
    def labels_with_result(self) -> dict[str, str]:
        """A recap holds only if the CI gives no result itself."""
        if self.recap in (None, NO_RESULT) or self.labels.get("result") not in (None, "RUNNING"):
            return self.labels
        return self.labels | {"result": self.recap or ""}

    @property
    def date(self) -> datetime | None:
        return self.started_at or self.finished_at


class Sidecar(NamedTuple):
    """A kind of file that a CI system leaves beside a build's logs."""

    name: str  # its path in the build's folder
    read: Callable[[IO[bytes]], Facts]
    marks_build: bool = False  # whether only the folder of a whole build has one


def whole(file: IO[bytes], limit_mib: int = _MAX_SIDECAR_MIB) -> bytes:
    if len(data := file.read((limit_mib << 20) + 1)) > limit_mib << 20:
        raise InputError(f"it is over the limit of {limit_mib} MiB")
    return data


def from_epoch(seconds: float | None) -> datetime | None:
    return EPOCH + timedelta(seconds=seconds) if seconds else None


def from_text(text: str | None) -> datetime | None:
    """An ISO 8601 time, in UTC. One that no build can have is none."""
    if not text:
        return None
    moment = datetime.fromisoformat(text)
    if not 2000 <= moment.year < 2100:
        return None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def time_in(reply: Mapping[str, Any], *keys: str) -> datetime | None:
    """The first that an API gives under these keys. An odd one costs only itself."""
    for key in keys:
        with suppress(ValueError, TypeError):
            if moment := from_text(reply.get(key)):
                return moment
    return None
