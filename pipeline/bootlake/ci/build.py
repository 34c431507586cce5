"""What is known of a CI build."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import IO, NamedTuple

from bootlake.read.files import EPOCH

MAX_SIDECAR_BYTES = 64 << 20
RECAP = "_recap"  # among a folder's labels, a result that holds only if the CI gives none itself
NO_RESULT = "none"  # its value where the recaps show neither


def with_result(labels: Mapping[str, str]) -> dict[str, str]:
    """A folder's labels, as its build and its runs get them."""
    own = dict(labels)
    recap = own.pop(RECAP, NO_RESULT)
    if recap != NO_RESULT and own.get("result") in (None, "RUNNING"):
        own["result"] = recap
    return own


@dataclass
class Build:
    """What the sidecars of one folder say together."""

    path: str | None = None  # the folder; None for a log that has no sidecars
    labels: dict[str, str] = field(default_factory=dict)
    revision: str | None = None
    url: str | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    recap: str | None = None  # the result that its output shows, or `NO_RESULT`
    modified_at: datetime | None = None  # of its oldest sidecar
    damage: dict[str, str] = field(default_factory=dict)  # by path, why a sidecar cannot be read

    @property
    def folder_labels(self) -> dict[str, str]:
        """As the store keeps them, for `with_result`."""
        return self.labels | ({RECAP: self.recap} if self.recap else {})

    @property
    def date(self) -> datetime | None:
        return self.started_at or self.finished_at


class Facts(NamedTuple):
    """What one sidecar says."""

    labels: Mapping[str, object] = {}
    revision: object = None
    url: object = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    recap: str | None = None


class Sidecar(NamedTuple):
    """A kind of file that a CI system leaves beside a build's logs."""

    name: str  # its path in the build's folder
    read: Callable[[IO[bytes]], Facts]
    marks_build: bool = False  # whether only the folder of a whole build has one


def from_epoch(seconds: float | None) -> datetime | None:
    return EPOCH + timedelta(seconds=seconds) if seconds else None


def from_text(text: str | None) -> datetime | None:
    """An ISO 8601 time, in UTC."""
    if not text:
        return None
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
