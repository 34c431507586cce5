"""`Lake`, the Python API. The command line is a thin layer over it."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import replace
from datetime import timedelta
from os.path import abspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import polars as pl

from bootlake import config as configuration
from bootlake.errors import BootlakeError, DamageError, UsageError
from bootlake.facts import committing
from bootlake.ingest.options import Options, check_labels
from bootlake.ingest.summary import Progress, Summary
from bootlake.migrations import is_outdated, upgraded
from bootlake.query import catalogue, ranges
from bootlake.query.opening import Opener
from bootlake.query.selection import RUN_COLUMNS, By, Filters, Selection, When, moment, select, span
from bootlake.schema import FORMAT_VERSION, RUNS
from bootlake.store import compaction, inspection
from bootlake.store.layout import Layout
from bootlake.store.locking import LOCK_TIMEOUT_S, Notify
from bootlake.store.manifest import Manifest
from bootlake.store.reading import consistently
from bootlake.store.transaction import OnDamage, Transaction, leaving_alone, refuse
from bootlake.writing import alone, writing

if TYPE_CHECKING:  # each method imports what it needs: an ingest does without DuckDB
    from duckdb import DuckDBPyConnection

    from bootlake.check.answers import Answers
    from bootlake.check.verdict import CheckResult
    from bootlake.query.session import Session
    from bootlake.query.timeline import Timeline

T = TypeVar("T")
StrPath = str | os.PathLike[str]
_PROBLEMS_TOLD = 20


class Lake:
    """A store of parsed logs.

    `path` is the store's folder; without it, `BOOTLAKE_STORE`, then `bootlake.toml`, then
    `./bootlake-store`. `notify` gets remarks, such as a wait for the lock or a query's caveat;
    `progress` gets the work done and its total.
    """

    def __init__(
        self,
        path: StrPath | None = None,
        *,
        config: StrPath | None = None,
        lock_timeout: float = LOCK_TIMEOUT_S,
        notify: Notify = lambda remark: None,
        progress: Progress = lambda done, total: None,
    ) -> None:
        self._config_file = configuration.find(config)
        self._config = configuration.load(self._config_file)
        self._layout = Layout(path or os.environ.get("BOOTLAKE_STORE") or self._config.store)
        self._lock_timeout, self._notify, self._progress = lock_timeout, notify, progress
        self._is_gate = False

    @property
    def path(self) -> Path:
        """The store's folder."""
        return self._layout.root

    def exists(self) -> bool:
        """Whether anything has been committed there."""
        return self._layout.snapshot() is not None

    def ingest(
        self,
        *paths: StrPath | Iterable[StrPath],
        labels: Mapping[str, str] | None = None,
        label_from: str | Sequence[str] = (),
        year: int | None = None,
        tz: str | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        dry_run: bool = False,
        force: bool = False,
        max_file_bytes: int = Options.max_file_bytes,
        batch_bytes: int = Options.batch_bytes,
        skip: str | Sequence[str] = (),
        newer_than: str | timedelta | None = None,
    ) -> Summary:
        """Read files, folders, archives, URLs or `-`.

        The summary has `added`, `replaced`, `corrected`, `unchanged`, `pruned`, `skipped`,
        `failures`, `warnings`, `build_count`, `log_count`, `running_count`, `year_from_mtime` and
        `zone_assumed`. An input that fails does not raise.
        """
        from bootlake.ingest import job

        patterns = (*self._config.label_from, *_listed(label_from))
        skipped = (*self._config.skip, *_listed(skip))
        age = None if newer_than is None else span(newer_than, "--newer-than")
        options = Options(
            *(dict(labels or {}), patterns, year, tz, max_file_bytes, force, batch_bytes, skipped),
            newer_than=age,
            only_newest=self._is_gate,
        )
        self._warn_of_hidden(
            [*options.labels, *(k for p in options.patterns for k in p.groupindex)]
        )
        return job.ingest(
            self._layout,
            _flat(paths),
            options,
            jobs=jobs,
            scheduler=scheduler,
            dry_run=dry_run,
            lock_timeout=self._lock_timeout,
            notify=self._notify,
            progress=self._progress,
        )

    def queries(self) -> pl.DataFrame:
        """The name, question and parameters of each query, ours and the user's."""
        rows = [
            (
                q.name,
                q.question or None,
                " ".join(f"{p.name}={p.default or ''}" for p in q.parameters.values()) or None,
            )
            for q in catalogue.catalogue(self._config.query_folders).values()
        ]
        return pl.DataFrame(
            rows, dict.fromkeys(("name", "question", "parameters"), pl.String), orient="row"
        )

    def query_text(self, name: StrPath) -> str:
        """The SQL of a query, with its header."""
        return catalogue.find(os.fspath(name), self._config.query_folders).text

    def query(
        self,
        name: StrPath,
        params: Mapping[str, object] | None = None,
        *,
        by: By = None,
        **filters: Unpack[Filters],
    ) -> pl.DataFrame:
        """Run a query by its name, or a `.sql` file by its path."""
        from bootlake.query import caveats, labels

        query = catalogue.find(os.fspath(name), self._config.query_folders)
        query.values(params or {})  # a mistake here comes before a missing store

        def run(session: "Session") -> pl.DataFrame:
            labels.check_parameters(session, query, params or {})
            frame = session.run_alone(query, params or {})
            for caveat in caveats.of_result(session, query, params or {}, frame):
                self._notify(caveat)
            return frame

        return self._read(run, filters, by)

    def sql(self, text: str, *, by: By = None, **filters: Unpack[Filters]) -> pl.DataFrame:
        """Run one SELECT or PIVOT statement over the tables and views."""
        return self._read(lambda session: session.sql(text), filters, by)

    def connect(self, *, by: By = None, **filters: Unpack[Filters]) -> "DuckDBPyConnection":
        """A DuckDB connection with the tables and views, on the parts that the store has now.

        After a replacement, a compaction or a pruning, connect again.
        """
        return self._read(lambda session: session.handed_over(), filters, by, keep_open=True)

    def export(
        self, folder: StrPath, *, by: By = None, format: str = "csv", **filters: Unpack[Filters]
    ) -> list[Path]:
        """Write every query as CSV or, with `xlsx`, in a workbook, and the answers in `tables/`."""
        from bootlake.output.export import export

        if format not in ("csv", "xlsx"):
            raise UsageError(f"an export is csv or xlsx, not '{format}'")
        queries = catalogue.catalogue(self._config.query_folders).values()

        def write(session: "Session") -> list[Path]:
            reporters = self._notify, self._progress
            return export(_answers(session), queries, Path(folder), *reporters, format=format)

        return self._read(write, filters, by)

    def publish(
        self,
        folder: StrPath,
        *,
        by: By = None,
        failed_input_count: int = 0,
        ingested: Summary | None = None,
        **filters: Unpack[Filters],
    ) -> tuple["CheckResult", BootlakeError | None]:
        """What `nightly` does after its ingest. Returns the check, and any query's error.

        It writes all files but `notes.txt`, and keeps the night's findings. Give it the summary as
        `ingested`, and the verdict names the inputs that failed.
        """
        from bootlake.ingest import sources
        from bootlake.nightly import publish

        queries = catalogue.catalogue(self._config.query_folders).values()
        is_read_only = self.exists() and not os.access(self.path, os.W_OK)
        if is_read_only:
            self._notify("the store is read-only, so it does not keep this night's findings")
        with writing(
            self._layout,
            self._lock_timeout,
            self._notify,
            self._progress,
            leaving_alone(self._notify),
            create=ingested is not None,
            dry_run=is_read_only,
        ) as transaction:
            selection = self._select(filters, by)
            if ingested:
                sources.note_night(transaction, ingested.failures, selection.recent_end)
            transaction.commit(None if self.exists() else FORMAT_VERSION)
            reporters = self._notify, self._progress
            published = self._read(
                lambda session: publish(
                    _answers(session),
                    transaction,
                    queries,
                    Path(folder),
                    self._place,
                    *reporters,
                    failed_input_count,
                ),
                filters,
                by,
                strict=True,
                is_nightly=True,
            )
            compaction.tidy(transaction)
            transaction.commit()
        return published

    def alone(self) -> AbstractContextManager[None]:
        """Meanwhile other writers wait, so an ingest and its `publish` are one step."""
        return alone(self._layout, self._lock_timeout, self._notify)

    def check(self, *, by: By = None, **filters: Unpack[Filters]) -> "CheckResult":
        """Compare each cohort's recent runs with its baseline.

        The result has `ok`, `verdict`, `findings`, `open_findings`, `new_findings`, `fixed`,
        `failed_inputs`, `remarks` and `junit()`.
        """

        def judge(session: "Session") -> "CheckResult":
            selection = session.selection  # it shows no rows, and needs only the history
            session.select(replace(selection, since=selection.recent_from))
            return _answers(session).check

        return self._read(judge, filters, by, strict=True)

    def gate(
        self,
        *paths: StrPath | Iterable[StrPath],
        by: By = None,
        since: When | None = None,
        until: When | None = None,
        where: Mapping[str, str | Sequence[str]] | None = None,
        recent: str | timedelta = "24h",
        baseline_days: int | None = None,
        **ingest_options: Any,
    ) -> "CheckResult":
        """Judge logs against the history of their job, and store nothing.

        The result is as that of `check`, with `failed_input_count` and `is_judged`.
        """
        from bootlake.check.gate import gate

        filters = Filters(
            since=since, until=until, where=where, recent=recent, baseline_days=baseline_days
        )
        self._read(lambda session: None, filters, by)  # a mistake here must not wait for the ingest
        inputs = _flat(paths)
        with tempfile.TemporaryDirectory(prefix="bootlake-") as folder:
            apart = copy(self)
            apart._layout, apart._is_gate = Layout(folder), True
            # A Dask cluster cannot reach this machine's temporary folder.
            ingest_options.pop("scheduler", None)
            summary = apart.ingest(inputs, **ingest_options)
            for line in summary.problems[:_PROBLEMS_TOLD]:
                self._notify(line)
            if not summary.run_count:
                raise summary.no_log(inputs)
            gated, selection = Opener(*apart._layout.require()), self._select(filters, by)
            result = self._opened(
                lambda store: gate(store, gated, selection, self._config, self._notify)
            )
        return replace(result, failed_input_count=result.failed_input_count + summary.failed)

    def diff(self, a: str, b: str, *, by: By = None, **filters: Unpack[Filters]) -> pl.DataFrame:
        """Two runs or builds side by side: phases, versions, flags, labels, add-ons, messages."""
        from bootlake.query.diff import diff

        return self._read(lambda session: diff(session, (a, b), self._notify), filters, by)

    def report(self, *, format: str = "html", by: By = None, **filters: Unpack[Filters]) -> str:
        """The report as one HTML page, or its summary for a chat as `markdown`."""
        from bootlake.output.report.chat import markdown
        from bootlake.output.report.night import Night
        from bootlake.output.report.page import html

        if format not in ("html", "markdown"):
            raise UsageError(f"a report is html or markdown, not '{format}'")

        def write(session: "Session") -> str:
            night = Night(_answers(session), self._place)
            return html(night) if format == "html" else markdown(night)

        return self._read(write, filters, by, strict=True)

    def show(self, run: str, *, by: By = None, **filters: Unpack[Filters]) -> "Timeline":
        """A run or a build beside its cohort: `rows`, `runs`, the first as `run`, and `build`."""
        from bootlake.query.timeline import timeline

        return self._read(lambda session: timeline(session, run), filters, by)

    def trace(self, run: str, *, by: By = None, **filters: Unpack[Filters]) -> dict[str, Any]:
        """The clusters of a build, or that of a run, as Chrome's trace events."""
        from bootlake.output.trace import trace

        return self._read(lambda session: trace(session, run), filters, by)

    def cat(
        self,
        run: str,
        *,
        lines: str | tuple[int, int] | None = None,
        start: ranges.Instant | None = None,
        end: ranges.Instant | None = None,
        **filters: Unpack[Filters],
    ) -> Iterator[str]:
        """The log of a run, or those of a build, as klog text in blocks of whole lines.

        `start` and `end` are seconds from the start, times, or the text of `--from` and `--to`.
        """
        from bootlake.output.klog_text import klog_text
        from bootlake.query import run_names

        wanted = ranges.lines(lines)

        def work(session: "Session") -> Iterator[str]:
            if not (run_ids := run_names.find(session, run).run_ids):
                raise BootlakeError(f"the build '{run}' left no API server log")
            return klog_text(session, run_ids, wanted, (start, end), self._notify)

        return self._read(work, filters, keep_open=True)

    def schema(self) -> pl.DataFrame:
        """Each column of each table and view, with its meaning."""
        from bootlake.query.columns import columns

        return columns()

    def duckdb_script(self) -> str:
        """SQL that gives stock DuckDB the same tables and views."""
        from bootlake.query import script

        return self._read(lambda session: script.init_script(session, self._notify), {})

    def info(self) -> pl.DataFrame:
        """Rows, files and bytes by table, and the oldest parser version in each."""
        return inspection.info(consistently(self._layout, lambda _, manifest: manifest))

    def verify(self) -> None:
        """Check the manifest, checksums, keys and references; raise `StoreError` on damage."""
        consistently(self._layout, inspection.verify)

    def repair(self, *, dry_run: bool = False) -> pl.DataFrame:
        """Mend a damaged store. Returns the runs and logs that could not be made whole."""
        from bootlake.upkeep.repair import repair

        return repair(
            self._layout, self._lock_timeout, self._notify, self._progress, dry_run=dry_run
        )

    def compact(self) -> None:
        """Merge small files, and sort large tables into files by date."""
        damage: list[str] = []
        with self._writing(damage.append) as transaction:
            compaction.compact(transaction)
            transaction.commit()
        if damage:
            raise DamageError("\n  ".join(["all is compacted but the damaged files:", *damage]))

    def prune(
        self, *, before: When | None = None, runs: str | Sequence[str] = (), dry_run: bool = False
    ) -> pl.DataFrame:
        """Delete what started before a date, or the runs and builds named. Returns the runs."""
        from bootlake.upkeep.edits import Doomed, doomed, prune

        if (before is None) == (not runs):
            raise UsageError("say which runs to prune, with either --before DATE or --run RUN")
        until = None if before is None else moment(before)
        names = _listed(runs)

        def chosen() -> Doomed:
            return self._read(lambda session: doomed(session, names), {"until": until})

        if dry_run:
            return chosen().runs
        with self._writing() as transaction:
            pruned = chosen()
            prune(transaction, pruned)
            transaction.commit()
        return pruned.runs

    def label(self, run: str, labels: Mapping[str, str]) -> None:
        """Set labels on a run, or on a build and all its runs. No later ingest overrides them."""
        from bootlake.query import run_names
        from bootlake.upkeep.edits import label

        check_labels(labels)
        self._warn_of_hidden(labels)
        with self._writing() as transaction:
            named = self._read(lambda session: run_names.find(session, run), {})
            label(transaction, named.run_ids, named.build_id, labels)
            transaction.commit()

    def reparse(self) -> int:
        """Rebuild all that derives from `events` with today's rules. Returns the number of runs."""
        with self._writing() as transaction:
            every_part = committing.outdated(transaction.parts(), rules=None)
            committing.reparse(transaction, every_part, self._progress)
            transaction.commit()
            return sum(part.rows for part in transaction.parts(RUNS))

    @property
    def _place(self) -> list[str]:
        """The options with which a command finds this store and its settings from any folder."""
        paths = {"--store": self.path, "--config": self._config_file}
        return [word for key, path in paths.items() if path for word in (key, abspath(path))]

    def _warn_of_hidden(self, keys: Iterable[str]) -> None:
        for key in sorted(set(keys).intersection(RUN_COLUMNS)):
            self._notify(
                f"--where and --by take '{key}' from the log, and not from a label of that name"
            )

    def _writing(self, on_damage: OnDamage = refuse) -> AbstractContextManager[Transaction]:
        return writing(self._layout, self._lock_timeout, self._notify, self._progress, on_damage)

    def _select(self, filters: Filters, by: By) -> Selection:
        return select(**filters, by=self._config.by if by is None else by)

    def _read(
        self,
        work: Callable[["Session"], T],
        filters: Filters,
        by: By = None,
        *,
        strict: bool = False,
        keep_open: bool = False,
        is_nightly: bool = False,
    ) -> T:
        """With `strict`, a value that the store lacks is an error: it leaves nothing to judge."""
        from bootlake.query.session import Session

        selection = self._select(filters, by)
        # The labels of `bootlake.toml` must not stop a look at a store that lacks them.
        by = self._config.by if by is None and strict else by
        asked = [label for label in _listed(by or ()) if label != "none"]

        def in_session(store: Opener) -> T:
            session = Session(store, selection, self._config)
            session.answer = lambda table: _answers(session).rows_of(table)
            try:
                # A first night whose input failed has no labels, and must still write its page.
                if not is_nightly or any(part.rows for part in store.manifest.of(RUNS)):
                    self._check_choice(session, asked, strict=strict)
                if not selection.until:
                    session.end_at_newest_on_a_first_night(is_nightly=is_nightly)
                return work(session)
            finally:
                if not keep_open:
                    session.close()

        return self._opened(in_session, keep_open=keep_open)

    def _check_choice(self, session: "Session", by: Iterable[str], *, strict: bool) -> None:
        from bootlake.query import labels

        selection = session.selection
        labels.check_labels(session, [*selection.where, *selection.where_not, *by])
        for error in labels.unknown_filters(session, selection.where):
            if strict:
                raise error
            self._notify(error.in_one_line)
        for error in labels.unknown_filters(session, selection.where_not):
            self._notify(error.in_one_line)

    def _opened(self, work: Callable[[Opener], T], *, keep_open: bool = False) -> T:
        def checked(tree: Path, manifest: Manifest) -> T:
            if not is_outdated(manifest):
                return with_damage(Opener(tree, manifest))
            self._notify(
                "the store is of an older release, and is reparsed for this command alone; "
                "`bootlake store compact`, or any command that writes, does that for good"
            )
            stage = Path(tempfile.mkdtemp(prefix="bootlake-"))
            try:
                new = upgraded(self._layout, stage, (tree, manifest), self._progress)
                store = Opener(tree, new.manifest(FORMAT_VERSION), new.path)
                # Other tables lack what these would have given, had they been fit to reparse.
                store.check(committing.outdated(new.parts(), new.rules))
                return with_damage(store)
            finally:
                if keep_open:
                    atexit.register(shutil.rmtree, stage, ignore_errors=True)
                else:
                    shutil.rmtree(stage)

        def with_damage(store: Opener) -> T:
            try:
                result = work(store)
            except BootlakeError as error:
                if damage := store.damage():
                    raise DamageError(f"{damage[0]}; the command failed with: {error}") from error
                raise
            for each in store.damage():
                self._notify(f"{each}; results can be wrong until `bootlake store repair`")
            return result

        return consistently(self._layout, checked)


def _answers(session: "Session") -> "Answers":
    """They take over `session.answer`, so they are made once."""
    from bootlake.check.answers import Answers  # late: `cat` and most SQL do without numpy

    return Answers(session)


def _listed(values: str | Sequence[str]) -> Sequence[str]:
    return [values] if isinstance(values, str) else values


def _flat(paths: Iterable[StrPath | Iterable[StrPath]]) -> list[str]:
    lists = ([each] if isinstance(each, str | os.PathLike) else each for each in paths)
    return [os.fspath(path) for each in lists for path in each]
