"""Run the command in a process that is forked from one that has already imported it.

The imports take half a second, which is most of a small command's time.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# Each takes a quarter or more of a small night. A test of something else can leave them out.
SLOW_WORK = {
    "export": ("bootlake.nightly.export", []),
    "page": ("bootlake.nightly.html", ""),
    "causes": ("bootlake.check.causes._causes_in", []),
}
_OURS = "cli.app", "lake", "nightly", "ingest.job", "ingest.worker", "check.gate"
_OURS += "components.apiserver.parser", "components.apiserver.tables", "ingest.listings"
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *(f"bootlake.{name}" for name in _OURS),
        *("pytest", "pyarrow.parquet", "pyarrow.compute", "typer._adapters", "filelock"),
    ]
)


def leave_out(patch, *names):
    for target, result in map(SLOW_WORK.get, names):
        patch.setattr(target, lambda *arguments, result=result: result)


def forked(arguments, timeout, without=(), *, has_one_stream=False, release=None):
    """`release` is a folder with another `bootlake`, which is then imported in place of ours."""
    with tempfile.TemporaryDirectory() as folder:
        streams = Path(folder, "stdout"), Path(folder, "stdout" if has_one_stream else "stderr")
        process = started(arguments, streams, without, release)
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        texts = (stream.read_text() for stream in streams)
        return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


def started(arguments, streams, without=(), release=None):
    """`streams` are the paths of its standard output and error."""
    words, place = list(map(str, arguments)), (os.getcwd(), dict(os.environ))
    process = _CONTEXT.Process(target=_main, args=(words, *place, streams, without, release))
    process.start()
    return process


def _main(arguments, folder, environment, streams, without, release):
    if release:
        sys.path.insert(0, str(release))
        for name in [each for each in sys.modules if each.partition(".")[0] == "bootlake"]:
            del sys.modules[name]
    from bootlake.cli import main

    leave_out(pytest.MonkeyPatch(), *without)
    os.fsync = lambda descriptor: None  # as in `conftest.py`
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.argv[1:] = arguments
    main()
