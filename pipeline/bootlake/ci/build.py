"""What is known of a CI build."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import IO, NamedTuple

from bootlake.read.files import EPOCH

MAX_SIDECAR_BYTES = 64 << 20


@dataclass
class Build:
    labels: dict[str, str] = field(default_factory=dict)
    date: datetime | None = None
    notes: list[str] = field(default_factory=list)  # on sidecars that could not be read


class Facts(NamedTuple):
    """What one sidecar says."""

    labels: Mapping[str, object] = {}
    date: datetime | None = None


class Sidecar(NamedTuple):
    """A kind of file that a CI system leaves beside a build's logs."""

    name: str  # its path in the build's folder
    read: Callable[[IO[bytes]], Facts]
    marks_build: bool = False  # whether only the folder of a whole build has one


def from_epoch(seconds: float | None) -> datetime | None:
    return EPOCH + timedelta(seconds=seconds) if seconds else None
