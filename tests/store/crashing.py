"""Run a command on copies of a store, each time killed or out of disk at another step.

    python crashing.py MODE STORE FOLDER COMMAND...

A step is a call that changes the file system. Each attempt is a forked child, which saves
importing polars a hundred times. It leaves FOLDER/<step>; the last one ran undisturbed.
"""

import errno
import itertools
import multiprocessing
import os
import shutil
import signal
import sys

import pyarrow.parquet

import bootlake.cli.app
import bootlake.components.apiserver.parser
import bootlake.components.apiserver.tables
import bootlake.ingest.job
import bootlake.ingest.worker
import bootlake.lake
import bootlake.query.session
import bootlake.upkeep.repair  # noqa: F401
from bootlake.cli import main
from bootlake.store import layout


def sabotage(mode, at):
    steps = itertools.count()

    def before(function, every=1):
        calls = itertools.count()

        def call(*arguments, **options):
            if next(calls) % every == 0 and next(steps) == at:
                if mode.startswith("kill"):
                    os.kill(os.getpid(), signal.SIGKILL)
                os.write(2, b"sabotaged\n")
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return function(*arguments, **options)

        return call

    if mode.endswith("two-renames"):
        layout.exchange = lambda one, other: False
    layout.exchange = before(layout.exchange)
    shutil.rmtree = before(shutil.rmtree)
    move_folder, move_part = before(os.rename), before(os.rename, every=50)
    os.rename = lambda old, new: (move_folder if os.path.isdir(old) else move_part)(old, new)
    # These too are repeated for each table, so a few of them stand for all.
    writer = pyarrow.parquet.ParquetWriter
    writer.write_table = before(writer.write_table, every=50)
    layout._link_tree = before(layout._link_tree, every=50)
    os.fsync = before(lambda descriptor: None, every=50)  # only a power cut would miss it


def attempt(mode, step, words, messages):
    os.dup2(os.open(messages, os.O_WRONLY | os.O_CREAT), 2)
    sabotage(mode, step)
    sys.argv[1:] = words
    main()


if __name__ == "__main__":
    mode, store, folder, *command = sys.argv[1:]
    for step in itertools.count():
        own, messages = f"{folder}/{step}", f"{folder}/{step}.txt"
        os.makedirs(folder, exist_ok=True)
        if os.path.exists(store):
            shutil.copytree(store, own)
        # Such a child skips exit handlers: that of polars 2.0 waits for a thread that a fork lacks.
        child = multiprocessing.get_context("fork").Process(
            target=attempt, args=(mode, step, [*command, "--store", own], messages)
        )
        child.start()
        child.join()
        status = child.exitcode
        with open(messages) as file:
            text = file.read()
        if status == 0 and "sabotaged" not in text:
            break
        clean = status in (0, 1) and "Traceback" not in text and (not status or "No space" in text)
        assert status == -signal.SIGKILL or clean, (step, status, text)
