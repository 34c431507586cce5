"""Where tasks run: on this machine's threads, or on a Dask cluster."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from threading import Event
from typing import NamedTuple

from bootlake.errors import BootlakeError, cause
from bootlake.ingest.tasks import Staged, Task

_CONNECT_TIMEOUT_S = 5
_MAX_DEFAULT_THREADS = 8  # beyond this they wait for Python's global lock


class Workers(NamedTuple):
    size: int
    submit: Callable[[Task], Future[Staged]]
    lost: tuple[type[BaseException], ...] = ()  # what a cluster raises when it gives a task up

    def run(self, tasks: list[Task]) -> Iterator[tuple[Task, Staged]]:
        """Results as they come. Few tasks are out at once, so staged parts do not pile up."""
        waiting, running = iter(tasks), dict[Future[Staged], Task]()
        while True:
            running |= {self.submit(t): t for t in islice(waiting, 2 * self.size - len(running))}
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                try:
                    staged = future.result()
                except self.lost as error:
                    raise BootlakeError(
                        f"the Dask cluster gave up a task: {cause(error)}",
                        "what was committed stands; the same command goes on from there",
                    ) from error
                yield running.pop(future), staged


@contextmanager
def threads(jobs: int | None) -> Iterator[Workers]:
    """Threads beat processes here: polars, numpy and pyarrow release the global lock."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    size, stop = jobs or min(cores or 1, _MAX_DEFAULT_THREADS), Event()

    def submit(task: Task) -> Future[Staged]:
        from bootlake.ingest.worker import run_task  # late: an ingest may have nothing to parse

        return pool.submit(run_task, task, stop)

    with ThreadPoolExecutor(size) as pool:
        try:
            yield Workers(size, submit)
        finally:
            stop.set()


@contextmanager
def dask(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise BootlakeError(
            "--scheduler needs Dask, which is not installed",
            'in the bootlake folder, run: pip install ".[dask]"',
        ) from error
    from concurrent.futures import CancelledError

    from bootlake.ingest.worker import run_task

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BootlakeError(
            f"cannot reach the Dask scheduler at {address}: {cause(error)}",
            "check the address; without --scheduler the work is done on this machine",
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise BootlakeError(
                f"the Dask scheduler at {address} has had no worker for 60 s"
            ) from None
        executor = client.get_executor(pure=False)
        try:
            yield Workers(
                sum(client.nthreads().values()) or 1,
                lambda task: executor.submit(run_task, task),
                (KilledWorker, CancelledError, CommClosedError),
            )
        finally:
            executor.shutdown(wait=False)
