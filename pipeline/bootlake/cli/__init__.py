"""The command line: parse options, call `Lake`, print."""

import sys

from bootlake import tuning
from bootlake.errors import BootlakeError, Exit, cause


def main() -> None:
    tuning.tune_process()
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


def _fail(message: str, help: str | None, status: Exit) -> None:
    from bootlake.cli.printing import remark

    remark(f"error: {message}" + (f"\n help: {help}" if help else ""))
    sys.exit(status)
