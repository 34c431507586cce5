"""What an ingest did."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Failure(NamedTuple):
    path: str
    reason: str
    known: bool = False  # it failed before, and has not changed since


@dataclass
class Summary:
    """The first five count runs; `skipped` and `failed` count files."""

    added: int = 0
    replaced: int = 0  # by a better copy
    corrected: int = 0  # in year, zone or labels
    unchanged: int = 0
    pruned: int = 0  # found again, and left out
    skipped: int = 0
    year_from_mtime: int = 0
    failures: list[Failure] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)  # path, and what is amiss in it

    @property
    def failed(self) -> int:
        return len(self.failures)

    @property
    def run_count(self) -> int:
        return self.added + self.replaced + self.corrected + self.unchanged + self.pruned

    @property
    def has_new_failures(self) -> bool:
        return any(not failure.known for failure in self.failures)
