"""Copies of one run: which one is kept, and what it takes from the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

from bootlake.schema import Row

_YEAR_EVIDENCE = ("log", "wrapper", "option", "path", "sidecar", "mtime")
_ZONE_EVIDENCE = ("log", "wrapper", "option", "default")
BY_HAND = "(store label)"  # the origin of a label that no ingest overrides


@dataclass(slots=True)
class Copy:
    """One copy of a run: its row of `runs` and its row of `_copies`."""

    run_id: str
    run_name: str
    path: str
    source_ids: list[str]
    digest: str | None
    timed_count: int
    flattened: bool
    tail_bytes: int
    first_clock: int
    year: int
    year_from: str
    utc_offset_s: int
    zone_from: str
    labels: dict[str, str]
    label_origins: dict[str, str]
    facts: Row = field(default_factory=dict)  # the columns of `runs` that follow from events
    group: int | None = None  # the staged parts that hold its rows; None if the store or none does

    @property
    def rank(self) -> tuple[int, bool, int, bool, str]:
        """The least is the best."""
        return -self.timed_count, self.flattened, -self.tail_bytes, bool(self.digest), self.path

    def row(self) -> Row:
        return self.facts | {name: getattr(self, name) for name in _COLUMNS} | {"pruned": False}

    @classmethod
    def of_row(cls, row: Row) -> "Copy":
        own = {name: row[name] for name in _COLUMNS}
        own |= {name: own[name] or {} for name in ("labels", "label_origins")}
        return cls(**own, facts={name: row[name] for name in row if name not in _COLUMNS})


_COLUMNS = [each.name for each in fields(Copy) if each.name not in ("facts", "group")]


def run_name(file_name: str, nth: int) -> str:
    return f"{file_name}#{nth + 1}" if nth else file_name


def with_best_evidence(winner: Copy, copies: Sequence[Copy]) -> Copy:
    """`winner`, with the best year, zone and labels of `copies`, which are oldest first.

    The order matters only where it must: what the user says last of a year or a zone, and what
    one path says last of a label, corrects what was said before.
    """
    newest_first = copies[::-1]
    year = min(
        newest_first,
        key=lambda c: (_YEAR_EVIDENCE.index(c.year_from), 0 if c.year_from == "option" else c.year),
    )
    zone = min(
        newest_first,
        key=lambda c: (
            _ZONE_EVIDENCE.index(c.zone_from),
            0 if c.zone_from == "option" else c.utc_offset_s,
        ),
    )
    said = [
        (key, value, c.label_origins[key]) for c in newest_first for key, value in c.labels.items()
    ]
    said.sort(key=lambda label: (label[0], label[2] != BY_HAND, label[2] != winner.path, label[2]))
    labels: dict[str, str] = {}
    origins: dict[str, str] = {}
    for key, value, origin in said:
        labels.setdefault(key, value)
        origins.setdefault(key, origin)
    return replace(
        winner,
        year=year.year,
        year_from=year.year_from,
        utc_offset_s=zone.utc_offset_s,
        zone_from=zone.zone_from,
        labels=labels,
        label_origins=origins,
    )
