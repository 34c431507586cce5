"""Save a result."""

import os
from pathlib import Path

from bootlake.errors import BootlakeError, cause


def save(path: Path, data: bytes) -> None:
    """The file is whole or as it was."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            path.write_bytes(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
        try:
            with unfinished.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(unfinished, target)
        finally:
            unfinished.unlink(missing_ok=True)
    except OSError as error:
        raise BootlakeError(f"cannot write {path}: {cause(error)}") from error
