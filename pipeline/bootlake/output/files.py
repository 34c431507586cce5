"""Save a result."""

import os
from collections.abc import Iterable
from pathlib import Path

from bootlake.errors import BootlakeError, cause


def save(path: Path, data: bytes | Iterable[bytes]) -> None:
    """The file is whole or as it was."""
    blocks = [data] if isinstance(data, bytes) else data
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("wb") as file:
                file.writelines(blocks)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
        try:
            with unfinished.open("wb") as file:
                file.writelines(blocks)
                file.flush()
                os.fsync(file.fileno())
            os.replace(unfinished, target)
        finally:
            unfinished.unlink(missing_ok=True)
    except OSError as error:
        raise BootlakeError(f"cannot write {path}: {cause(error)}") from error
