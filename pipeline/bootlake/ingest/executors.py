"""Where tasks run: in this machine's processes, or on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from threading import Event, Lock
from typing import NamedTuple

from loky import cpu_count  # unlike Python's own, it knows a container's CPU quota

from bootlake.errors import BootlakeError, cause
from bootlake.ingest.child import Child
from bootlake.ingest.tasks import Staged, Task

_CONNECT_TIMEOUT_S = 5
_MAX_DEFAULT_JOBS = 8  # each takes about 300 MB


class Workers(NamedTuple):
    size: int
    submit: Callable[[Task], Future[list[Staged]]]
    lost: tuple[type[BaseException], ...] = ()  # what a cluster raises when it gives a task up
    warm_up: Callable[[], None] = lambda: None  # says that there may be much to do

    def run(self, tasks: list[Task]) -> Iterator[tuple[Task, list[Staged]]]:
        """Results as they come. Few tasks are out at once, so staged parts do not pile up."""
        waiting, running = iter(tasks), dict[Future[list[Staged]], Task]()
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
def local(jobs: int | None) -> Iterator[Workers]:
    """This process is the first worker. A child process starts for each task beside it.

    Threads alone would queue for Python's global lock, which a task holds 40% of its time.
    """
    size, stop, starting = jobs or min(cpu_count(), _MAX_DEFAULT_JOBS), Event(), Lock()
    children: list[Child] = []

    def here(task: Task) -> list[Staged]:
        from bootlake.ingest.worker import run_task  # late: an ingest may have nothing to parse

        return run_task(task, stop)

    idle: list[Callable[[Task], list[Staged]]] = [here]

    def add_child() -> None:
        children.append(Child())
        idle.append(children[-1].run)

    def warm_up() -> None:
        if size > 1 and not children:
            add_child()

    def run(task: Task) -> list[Staged]:
        with starting:
            if stop.is_set():
                raise CancelledError
            if not idle:
                add_child()
            worker = idle.pop(0)
        try:
            return worker(task)
        finally:
            idle.append(worker)

    with ThreadPoolExecutor(size) as pool:
        try:
            yield Workers(size, lambda task: pool.submit(run, task), warm_up=warm_up)
        finally:
            with starting:
                stop.set()
            for child in children:
                child.kill()
            pool.shutdown()
            for child in children:
                child.close()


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
