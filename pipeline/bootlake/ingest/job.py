"""One ingest, from paths to commits."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from bootlake.ci import sidecars
from bootlake.errors import InputError, UsageError
from bootlake.ingest import executors
from bootlake.ingest.commit import commit
from bootlake.ingest.options import Options
from bootlake.ingest.planning import plan
from bootlake.ingest.summary import Failure, Progress, Summary, Tally
from bootlake.read import local, remote
from bootlake.read.files import InputFile, is_url, printable
from bootlake.store import compaction
from bootlake.store.layout import Layout
from bootlake.store.locking import Notify
from bootlake.store.writing import writing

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
        found, missing = _find(paths, Path(temporary), layout.root, workers.warm_up)
        if not found:
            return Summary(failures=missing)
        above = sidecars.above(path for path in paths if path != "-" and not is_url(path))
        with (
            writing(layout, lock_timeout, notify, create=True, dry_run=dry_run) as transaction,
            stack.pop_all(),  # the workers stop before the lock is given up
        ):
            work = plan(transaction, found, above, options, workers.size)
            tally = Tally()
            tally.add_inputs(work.unchanged)
            tally.add_build_paths([*work.build_paths, *work.unchanged["path"]])
            done, total = 0, sum(each.size for task in work.tasks for each in task.inputs)
            progress(done, total)
            for task, results in workers.run(work.tasks):
                for staged in results:
                    commit(transaction, staged, tally, force=options.force)
                done += sum(each.size for each in task.inputs)
                progress(done, total)
            if not dry_run:
                compaction.tidy(transaction)
                transaction.commit()
            summary = tally.summary(transaction)
    summary.failures += missing
    return summary


def _find(
    paths: Sequence[str], temporary: Path, store: Path, on_many: Callable[[], None]
) -> tuple[list[InputFile], list[Failure]]:
    found, missing = [], []
    for path in dict.fromkeys(paths):
        try:
            for file in remote.find(path) if is_url(path) else local.find(path, temporary, store):
                found.append(file)
                if len(found) == _MANY_FILES:
                    on_many()
        except InputError as error:
            missing.append(Failure(printable(path), str(error)))
    return found, missing
