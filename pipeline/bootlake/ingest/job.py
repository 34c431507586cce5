"""One ingest, from paths to commits."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from bootlake.ci import prow_builds, sidecars
from bootlake.errors import InputError, UsageError
from bootlake.ingest import choosing, executors, sources
from bootlake.ingest.commit import commit
from bootlake.ingest.options import Options
from bootlake.ingest.summary import Failure, Progress, Summary, Tally
from bootlake.ingest.tasks import Plan, plan
from bootlake.read import local, remote, rotation
from bootlake.read.files import InputFile, is_url, printable, shown
from bootlake.store import compaction
from bootlake.store.layout import Layout
from bootlake.store.locking import Notify
from bootlake.store.transaction import Transaction, leaving_alone
from bootlake.writing import writing

if TYPE_CHECKING:
    from bootlake.ingest.listings import Answer

# From here a child loads its libraries while the search goes on: 4% of wall time on 6,000 runs.
_MANY_FILES = 500


def ingest(
    layout: Layout,
    paths: Sequence[str],
    options: Options,
    *,
    jobs: int | None,
    scheduler: str | None,
    dry_run: bool,
    lock_timeout: float,
    notify: Notify,
    progress: Progress,
) -> Summary:
    if scheduler and "-" in paths:
        raise UsageError("a Dask worker cannot read this process's standard input")
    # A dry run stages in this machine's temporary folder, which a cluster cannot reach.
    executor = executors.dask(scheduler) if scheduler and not dry_run else executors.local(jobs)
    with tempfile.TemporaryDirectory(prefix="bootlake-") as temporary, ExitStack() as stack:
        workers = stack.enter_context(executor)
        found, answers, missing, empty = _find(
            paths, Path(temporary), layout, options, workers.warm_up
        )
        has_nothing = not found and not any(each.listing.builds for each in answers)
        if has_nothing and not layout.snapshot():
            return Summary(failures=missing)
        above = sidecars.above(path for path in paths if path != "-" and not is_url(path))
        on_damage = leaving_alone(notify)
        with (
            writing(
                layout, lock_timeout, notify, progress, on_damage, create=True, dry_run=dry_run
            ) as transaction,
            stack.pop_all(),  # the workers stop before the lock is given up
        ):
            tally = Tally()
            missing += (
                Failure(p, sources.EMPTY) for p in empty if sources.was_read(transaction, p)
            )
            sources.note_ingest(transaction, paths, missing)

            def read(files: list[InputFile], progress: Progress) -> None:
                beside = [*above, *files]
                for _ in range(2):  # a commit can find that it needs the events of another file
                    work = plan(transaction, files, beside, options, workers.size)
                    again = _carry_out(transaction, work, workers, tally, progress)
                    if not again:
                        return
                    files = [x for x in files if again & {x.path, rotation.live_path(x.path)}]

            read(found, progress)
            if answers:
                from bootlake.ingest.collecting import rounds

                with closing(rounds(transaction, answers, options, tally, progress)) as fetched:
                    for files in fetched:
                        read(files, lambda done, total: None)  # the bar counts builds
            if not dry_run:
                compaction.tidy(transaction)
                transaction.commit()
            summary = tally.summary(transaction)
    summary.failures += missing
    return summary


def _carry_out(
    transaction: Transaction,
    work: Plan,
    workers: executors.Workers,
    tally: Tally,
    progress: Progress,
) -> set[str]:
    """Commit after each task. Returns the live paths that must be read again."""
    tally.add_inputs(work.unchanged)
    tally.add_build_paths([*work.build_paths, *work.unchanged["path"]])
    done, total = 0, sum(each.size for task in work.tasks for each in task.inputs)
    progress(done, total)
    again = set[str]()
    for task, results in workers.run(work.tasks):
        for staged in results:
            again |= commit(transaction, staged, work.with_pruned, tally, task.options)
        done += sum(each.size for each in task.inputs)
        progress(done, total)
    return again


def _find(
    paths: Sequence[str],
    temporary: Path,
    layout: Layout,
    options: Options,
    on_many: Callable[[], None],
) -> tuple[list[InputFile], list["Answer"], list[Failure], list[str]]:
    """Files, the builds that are yet to be fetched, and the paths that fail, or have no file."""
    found: list[InputFile] = []
    answers, missing, empty = [], [], []
    for path in dict.fromkeys(paths):
        try:
            if is_url(path):
                from bootlake.ingest import listings  # late: it loads a library for HTTP

                if answer := listings.ask(path, layout, options):
                    answers.append(answer)
                    continue
            count = len(found)
            for file in _files(path, temporary, layout.root, options):
                found.append(file)
                if len(found) == _MANY_FILES:
                    on_many()
            if len(found) == count:
                empty.append(printable(shown(path)))
        except InputError as error:
            missing.append(
                Failure(printable(shown(path)), str(error).removeprefix(f"{shown(path)} "))
            )
    if options.newer_than:
        found = choosing.newer(found, options)
    return found, answers, missing, empty


def _files(path: str, temporary: Path, store: Path, options: Options) -> Iterable[InputFile]:
    path = prow_builds.in_bucket(path)
    if remote.is_google(path):
        return choosing.of_bucket(remote.find(path), options.skip)
    return remote.find(path) if is_url(path) else local.find(path, temporary, store)
