"""What an ingest did."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from bootlake.errors import BootlakeError
from bootlake.facts import edits
from bootlake.facts.deriving import Progress as Progress
from bootlake.ingest.tasks import Staged
from bootlake.read.files import is_url, shown
from bootlake.schema import BUILDS, COPIES, LOG_LETTER
from bootlake.store.transaction import Transaction

_OUTCOMES = ("added", "replaced", "corrected", "unchanged")  # a run counts under its first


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
    build_count: int = 0  # the builds whose sidecars were found, changed or not
    log_count: int = 0  # the logs of etcd, the controllers and the audit, changed or not
    zone_assumed: int = 0  # the runs whose zone is taken to be UTC, with no evidence
    running_count: int = 0  # the builds of a CI that are left for a later ingest

    @property
    def failed(self) -> int:
        return len(self.failures)

    @property
    def run_count(self) -> int:
        return self.added + self.replaced + self.corrected + self.unchanged + self.pruned

    @property
    def found_nothing(self) -> bool:
        return not (self.run_count or self.build_count or self.log_count)

    @property
    def problems(self) -> list[str]:
        """A line for each failure, the new ones first, and then for each warning."""
        failures = sorted(self.failures, key=lambda failure: failure.known)
        return [
            *(f"failed{' before' * known}: {path}: {why}" for path, why, known in failures),
            *(f"warning: {path}: {what}" for path, what in self.warnings),
        ]

    def no_log(self, paths: Sequence[str]) -> BootlakeError:
        skipped = f" ({self.skipped} skipped)" if self.skipped else ""
        help = "a file that is named by itself is read if it has any klog record"
        if any(map(is_url, paths)):
            help = "a CI's builds are read once they have ended, if --newer-than admits them"
        return BootlakeError(
            f"found no kube-apiserver log in {', '.join(map(shown, paths[:3]))}{skipped}",
            None if self.failed else help,
        )

    @property
    def has_new_failures(self) -> bool:
        return any(not failure.known for failure in self.failures)


class Tally:
    """Adds up the commits of an ingest."""

    def __init__(self) -> None:
        self._summary = Summary()
        self._outcomes = dict[str, str]()
        self._build_paths: set[str] = set()
        self._build_warnings: dict[str, tuple[str, str]] = {}
        self._skipped: dict[str, int] = {}
        self.held_back: set[str] = set()  # the paths that wait for a repair of the store

    def add_build_paths(self, paths: Iterable[str]) -> None:
        self._build_paths.update(paths)

    def add_builds(self, staged: Staged) -> None:
        """Several tasks can read one folder's sidecars, and one warning is enough."""
        self.add_build_paths(folder.path for folder in staged.folders)
        self._build_warnings = staged.warnings | self._build_warnings

    def add_fetched_before(self, marks: pl.DataFrame) -> None:
        """Each row stands for a build, and for all its inputs."""
        self.add_inputs(marks)
        self._summary.build_count += int(marks["build_count"].sum())

    def add_running_build(self) -> None:
        self._summary.running_count += 1

    def add_failure(self, failure: Failure) -> None:
        self._summary.failures.append(failure)

    def add_warnings(self, warnings: Iterable[tuple[str, str]]) -> None:
        self._summary.warnings += warnings

    def add_outcomes(self, outcomes: Mapping[str, str]) -> None:
        for key, new in outcomes.items():
            self._outcomes[key] = min(new, self._outcomes.get(key, new), key=_OUTCOMES.index)

    def add_inputs(self, inputs: pl.DataFrame) -> None:
        """Their runs are unchanged, unless they have another outcome too."""
        self._skipped.update(inputs["path", "skipped_count"].iter_rows())
        ids = inputs["run_ids"].explode().drop_nulls()
        self._outcomes = dict.fromkeys(ids, "unchanged") | self._outcomes

    def add_files(self, files: pl.DataFrame) -> None:
        failed = files.filter(status="failed").select("path", "reason", "failed_before")
        self._summary.failures += map(Failure._make, failed.iter_rows())
        bad_bytes = pl.col("bad_byte_count")
        replaced = pl.when(bad_bytes > 0).then(
            pl.format("{} invalid bytes are replaced", bad_bytes)
        )
        warning = pl.concat_str("reason", replaced, separator="; ", ignore_nulls=True)
        warnings = files.filter((pl.col("status") == "ok") | pl.col("is_damaged"))
        warnings = warnings.select("path", warning=warning)
        self._summary.warnings += warnings.filter(pl.col("warning") != "").rows()

    def summary(self, transaction: Transaction) -> Summary:
        """Only runs that the store has now are counted, and pruned ones."""
        is_stored, ids = pl.col("is_stored"), list(self._outcomes)
        columns = "run_id", "year_from", "zone_from"
        stored = transaction.lookup(COPIES, "run_id", ids, is_stored, only=columns)
        runs = stored.filter(~pl.col("run_id").str.starts_with(LOG_LETTER))
        pruned = edits.pruned(transaction, ids)
        pruned_logs = {each for each in pruned if each.startswith(LOG_LETTER)}
        counts = Counter(map(self._outcomes.get, runs["run_id"]))
        return replace(
            self._summary,
            added=counts["added"],
            replaced=counts["replaced"],
            corrected=counts["corrected"],
            unchanged=counts["unchanged"],
            pruned=len(pruned - pruned_logs),
            skipped=sum(self._skipped.values()),
            year_from_mtime=runs.filter(year_from="mtime").height,
            zone_assumed=runs.filter(zone_from="default").height,
            failures=sorted(set(self._summary.failures)),
            warnings=[
                *sorted(self._build_warnings.values()),
                *dict.fromkeys(self._summary.warnings),
            ],
            build_count=self._summary.build_count + self._build_count(transaction),
            log_count=stored.height - runs.height + len(pruned_logs),
        )

    def _build_count(self, transaction: Transaction) -> int:
        """A build in an archive has a path that starts with the archive's."""
        paths = pl.Series(list(self._build_paths), dtype=pl.String).implode()
        archive = pl.col("path").str.split("!").list.first()
        return transaction.read(BUILDS, pl.col("path").is_in(paths) | archive.is_in(paths)).height
