"""The lock for which writers queue."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bootlake.errors import StoreError

LOCK_TIMEOUT_S = 3600.0

Notify = Callable[[str], None]


@contextmanager
def locked(path: Path, timeout: float, notify: Notify) -> Iterator[None]:
    """A thread that holds it can take it again."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, is_singleton=True)
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            notify(f"waiting up to {timeout:g} s for the writer that has locked {path.parent}")
            lock.acquire(timeout=timeout)
    except Timeout:
        raise StoreError(
            f"another writer still holds the lock on {path.parent} after {timeout:g} s",
            "try again later, or raise --lock-timeout",
        ) from None
    try:
        yield
    finally:
        lock.release()
