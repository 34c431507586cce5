"""One ingest, from paths to commits."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from bootlake.errors import InputError, UsageError
from bootlake.ingest import executors
from bootlake.ingest.committer import Committer
from bootlake.ingest.options import Options
from bootlake.ingest.planning import plan
from bootlake.ingest.summary import Failure, Summary
from bootlake.ingest.upgrading import writing
from bootlake.read import entries, sidecars
from bootlake.store import compaction
from bootlake.store.layout import Layout
from bootlake.store.transaction import Notify

Progress = Callable[[int, int], None]  # done, of a total
_MANY_FILES = 500  # from here a child loads its libraries while the search goes on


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
    with tempfile.TemporaryDirectory(prefix="bootlake-") as spool, ExitStack() as stack:
        workers = stack.enter_context(executor)
        found, missing = _find(paths, Path(spool), layout.root, workers.warm_up)
        if not found:
            return Summary(failures=missing)
        above = sidecars.above(path for path in paths if path != "-" and not entries.is_url(path))
        with (
            writing(layout, lock_timeout, notify, create=True, dry_run=dry_run) as transaction,
            stack.pop_all(),  # the workers stop before the lock is given up
        ):
            work = plan(transaction, found, above, options, workers.size)
            committer = Committer(transaction, force=options.force)
            committer.note_unchanged(work.unchanged)
            done, total = 0, sum(unit.size for task in work.tasks for unit in task.units)
            progress(done, total)
            for task, staged in workers.run(work.tasks):
                committer.commit(staged)
                progress(done := done + sum(unit.size for unit in task.units), total)
            if not dry_run:
                compaction.tidy(transaction)
                transaction.commit()
            summary = committer.summary()
    summary.failures += missing
    return summary


def _find(
    paths: Sequence[str], spool: Path, store: Path, on_many: Callable[[], None]
) -> tuple[list[entries.Entry], list[Failure]]:
    found, missing = [], []
    for path in dict.fromkeys(paths):
        try:
            for entry in entries.find(path, spool, store):
                found.append(entry)
                if len(found) == _MANY_FILES:
                    on_many()
        except InputError as error:
            missing.append(Failure(entries.printable(path), str(error)))
    return found, missing
