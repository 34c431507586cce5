"""The command line: parse options, call `Lake`, print."""

import gc
import os
import sys

from bootlake.errors import BootlakeError, Exit, cause


def main() -> None:
    _tune_process()
    try:
        from bootlake.cli.app import app

        app(prog_name="bootlake")
    except BootlakeError as error:
        _fail(str(error), error.help, error.status)
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
    except OSError as error:
        _fail(
            f"{error.filename}: {cause(error)}" if error.filename else cause(error),
            None,
            Exit.FAILED,
        )


def _tune_process() -> None:
    """Settings for the whole process, which a library must leave to its caller."""
    gc.set_threshold(1_000_000)  # an ingest makes many small objects, and hardly any cycles
    sys.setswitchinterval(0.0005)  # a thread back from polars need not wait 5 ms for the others
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy starts them, and none is used


def _fail(message: str, help: str | None, status: Exit) -> None:
    from bootlake.cli.printing import remark

    remark(f"error: {message}" + (f"\n help: {help}" if help else ""))
    sys.exit(status)
