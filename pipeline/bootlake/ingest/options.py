"""What the user can say about an ingest, checked once."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cached_property
from zoneinfo import ZoneInfo

from bootlake.ci.build import LABEL_KEY
from bootlake.components import COMPONENTS
from bootlake.errors import UsageError
from bootlake.schema import utc_now

# Raise this when ingest learns to find more in the same files. Each is then read once more.
READER_VERSION = 7


@dataclass(frozen=True)
class Options:
    labels: Mapping[str, str] = field(default_factory=dict)
    label_from: tuple[str, ...] = ()
    year: int | None = None
    tz: str | None = None
    max_file_bytes: int = 16 << 30
    force: bool = False
    batch_bytes: int = 20 << 20  # text that is parsed at once, in six times as much memory
    skip: tuple[str, ...] = ()  # the names of components
    newer_than: timedelta | None = None
    only_newest: bool = False  # leaves out the builds that a later patchset or attempt replaced
    began_at: datetime = field(default_factory=utc_now)

    def __post_init__(self) -> None:
        check_labels(self.labels)
        _check_skip(self.skip)
        if self.year is not None and not 2000 <= self.year <= 2099:
            raise UsageError(f"--year {self.year} is not a year from 2000 to 2099")
        _ = self.zone, self.patterns

    @cached_property
    def zone(self) -> tzinfo | None:
        if self.tz is None:
            return None
        if offset := re.fullmatch(r"([+-])([01]\d)(?::?([0-5]\d))?", self.tz):
            ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(-ahead if offset[1] == "-" else ahead)
        try:
            return ZoneInfo(self.tz)
        except (KeyError, ValueError, OSError):
            raise UsageError(
                f"no time zone is named '{self.tz}'", "write it like UTC, Asia/Kolkata or +05:30"
            ) from None

    @cached_property
    def patterns(self) -> list[re.Pattern[str]]:
        return list(map(_pattern, self.label_from))

    @property
    def about_reading(self) -> str:
        """All that decides what the same bytes give."""
        skip = sorted(set(self.skip))
        return f"reader={READER_VERSION} year={self.year} tz={self.tz} skip={skip}"

    def settings(self, about_reading: str | None = None) -> str:
        """All that decides what an input gives. An older release had another `about_reading`."""
        labels = sorted(self.labels.items())
        return repr((about_reading or self.about_reading, labels, self.label_from))

    def oldest(self, default: timedelta) -> datetime:
        """The earliest time that a listing may go back to, in UTC."""
        now = utc_now()
        return now - min(self.newer_than or default, now - datetime.min)

    def labels_of(self, path: str) -> dict[str, str] | None:
        """Those that the patterns give. None if there is no pattern."""
        matches = filter(None, (pattern.search(path) for pattern in self.patterns))
        found = {key: text for match in matches for key, text in match.groupdict().items() if text}
        return found if self.patterns else None


def check_labels(labels: Mapping[str, str]) -> None:
    for key, value in labels.items():
        if (
            not LABEL_KEY.fullmatch(key)
            or not str(value).isprintable()
            or not isinstance(value, str)
            or not value
        ):
            raise UsageError(
                f"'{key}={value}' is not a label",
                "write KEY=VALUE, with a key of letters, digits and . _ - /",
            )


def _check_skip(names: tuple[str, ...]) -> None:
    optional = sorted(each.name for each in COMPONENTS if each.is_optional)
    for name in names:
        if name not in optional:
            help = f"--skip, and skip in bootlake.toml, take {', '.join(optional)}"
            raise UsageError(f"cannot skip '{name}'", help)


def _pattern(text: str) -> re.Pattern[str]:
    example = "name each label as a group, like '/(?P<job>[^/]+)/(?P<build>\\d+)/'"
    try:
        pattern = re.compile(re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", text))
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"the label pattern '{text}' is not valid: {error}", example) from None
    if not pattern.groupindex:
        raise UsageError(f"the label pattern '{text}' has no named group", example)
    return pattern
