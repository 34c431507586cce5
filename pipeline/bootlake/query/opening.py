"""Which parts a session opens, and whether they are sound."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date
from pathlib import Path

from bootlake.schema import FORMAT_VERSION, Table
from bootlake.store import parts
from bootlake.store.manifest import Manifest, Part
from bootlake.store.transaction import Transaction


class Opener:
    """DuckDB does not look at checksums, so each part is checked here while the query runs."""

    def __init__(
        self, tree: Path, manifest: Manifest, path: Callable[[Part], Path] | None = None
    ) -> None:
        """`path` says where a part is, if some are not in the `tree`."""
        self.tree, self.manifest = tree, manifest
        self.path = path or (lambda part: tree / part.path)
        self._checker = ThreadPoolExecutor(1)
        self._faults: dict[Part, Future[str | None]] = {}

    def follow(self, transaction: Transaction) -> None:
        """From now on, open the store as it would be if that were committed."""
        self.manifest, self.path = transaction.manifest(FORMAT_VERSION), transaction.path

    def paths(
        self, table: Table, dates: Callable[[], Collection[date] | None] | None
    ) -> list[Path]:
        """The parts that can hold runs of these dates; with None, all."""
        own = self.manifest.of(table)
        is_dated = len(own) > 1 and any(part.first_date for part in own)
        if dates and is_dated and (wanted := dates()) is not None:
            smallest = min(own, key=lambda part: part.bytes)  # SQL needs one, for its columns
            own = [part for part in own if part.may_hold(wanted)] or [smallest]
        self.check(own)
        return list(map(self.path, own))

    def check(self, own: Iterable[Part]) -> None:
        """From now on these count as opened."""
        for part in own:
            if part not in self._faults:
                self._faults[part] = self._checker.submit(parts.fault_of, self.path(part), part)

    def damage(self) -> list[str]:
        """Of the parts opened so far. One that a commit has just taken away is not damaged."""
        return [
            f"{path} is damaged: {fault.result()}"
            for part, fault in self._faults.items()
            if fault.result() and (path := self.path(part)).exists()
        ]
