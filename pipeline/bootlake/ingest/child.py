"""A process that runs tasks for its parent, over two pipes.

`multiprocessing` is no fit. Forking is unsafe once polars has threads; spawning runs the user's
script again; and its workers outlive a killed parent, and would write on without the lock.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING

from bootlake import tuning
from bootlake.errors import BootlakeError

if TYPE_CHECKING:
    from bootlake.ingest.tasks import Staged, Task


class Child:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )

    def run(self, task: "Task") -> "list[Staged]":
        tasks, results = self._process.stdin, self._process.stdout
        assert tasks is not None and results is not None
        try:
            pickle.dump(task, tasks)
            tasks.flush()
            result: list[Staged] | Exception = pickle.load(results)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise BootlakeError(
                f"a worker process ended with status {self._process.wait()}",
                "if memory ran out, lower --jobs; the same command goes on from the last commit",
            ) from None
        if isinstance(result, Exception):
            raise result
        return result

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self.kill()


def _serve() -> None:
    tuning.tune_process()
    from bootlake.ingest.worker import run_task

    tasks: SimpleQueue[Task] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                tasks.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # the pipe closes when the parent ends, however it ends

    Thread(target=listen).start()
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        while True:
            try:
                result: list[Staged] | Exception = run_task(tasks.get())
            except Exception as error:
                result = error
            pickle.dump(result, results)
            results.flush()
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve()
