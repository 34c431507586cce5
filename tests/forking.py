"""Run the command in a process that is forked from one that has already imported it.

The imports take half a second, which is most of a small command's time.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        f"bootlake.{name}"
        for name in ("cli.app", "lake", "nightly", "ingest.job", "ingest.worker", "check.gate")
    ]
)


def forked(arguments, timeout, *, has_export=True):
    with tempfile.TemporaryDirectory() as folder:
        streams = Path(folder, "stdout"), Path(folder, "stderr")
        place = os.getcwd(), dict(os.environ)
        process = _CONTEXT.Process(target=_main, args=(arguments, *place, streams, has_export))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        texts = (stream.read_text() for stream in streams)
        return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


def _main(arguments, folder, environment, streams, has_export):
    from bootlake import nightly
    from bootlake.cli import main

    if not has_export:
        nightly.export = lambda *arguments: []
    os.fsync = lambda descriptor: None  # as in `conftest.py`
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv[1:] = arguments
    main()
