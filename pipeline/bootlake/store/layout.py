"""A store's folders, and the one step that puts a new tree in the place of `current/`.

A commit builds the next tree in `.work/`, from hard links and new parts, syncs it, and exchanges it
with `current/`. Where a file system cannot do that, as NFS cannot, it takes two renames, and the
next command finishes what a crash between them has left.
"""

import ctypes
import errno
import os
import shutil
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from bootlake.errors import DamageError, StoreError
from bootlake.schema import utc_now
from bootlake.store import manifest
from bootlake.store.manifest import Manifest, Snapshot
from bootlake.text import has_invalid_byte

_AT_CWD, _EXCHANGE = -100, 2  # RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS are both 2
_NOT_OFFERED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM, errno.EXDEV)


class Layout:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(os.path.abspath(root))
        self.current = self.root / "current"
        self.damaged = self.root / "damaged"  # what a repair has set aside
        self.spare = self.root / "spare"
        self.lock = self.root / ".lock"
        self.stage = self.root / ".work" / "stage"  # new parts, before a commit
        self.next = self.root / ".work" / "next"
        self.previous = self.root / ".work" / "previous"

    def snapshot(self) -> Snapshot | None:
        """The committed tree and its manifest; None if nothing has been committed."""
        if has_invalid_byte(str(self.root)):
            raise StoreError(
                f"the path {self.root} is not UTF-8, which the readers of Parquet need",
                "rename the folder, or give --store a link to it",
            )
        for _ in range(3):
            # Between the two renames of a commit, the new tree is whole but not in its place.
            tree = self.next if self.is_between_renames() else self.current
            try:
                return tree, manifest.load(tree)
            except (FileNotFoundError, NotADirectoryError):
                continue
        return None

    def require(self) -> Snapshot:
        if found := self.snapshot():
            return found
        self._refuse_if_manifest_is_lost()
        raise StoreError(
            f"there is no store at {self.root}",
            "`bootlake ingest PATH` makes one; --store DIR names another place",
        )

    def is_between_renames(self) -> bool:
        return not self.current.exists() and self.previous.exists() and self.next.exists()

    def refuse_if_occupied(self) -> None:
        if self.root.exists() and not self.root.is_dir():
            raise StoreError(f"cannot make a store at {self.root}: it is a file")
        self._refuse_if_manifest_is_lost()
        names = set(os.listdir(self.root)) if self.root.exists() else set()
        if ".work" in names and ".lock" in names:
            names.remove(".work")
        if (others := sorted(names - {".lock", "lost+found"})) and not self.snapshot():
            raise StoreError(
                f"will not make a store in {self.root}, which holds other things ({others[0]})",
                "give --store a new or empty folder",
            )

    def _refuse_if_manifest_is_lost(self) -> None:
        if (self.current / "events").is_dir() and not self.snapshot():
            raise DamageError(f"{self.current / manifest.FILE_NAME} is missing")

    def recover(self) -> None:
        """Finish an interrupted commit, and clear away what it left. Needs the lock."""
        if self.is_between_renames():
            os.rename(self.next, self.current)
            _sync(self.root)
        for leftover in (self.previous, self.next, self.stage):
            if leftover.exists():
                shutil.rmtree(leftover)

    def commit(self, old: Manifest, new: Manifest) -> None:
        """Make `new` the store. Its parts are in `current/` or in the stage. Needs the lock."""
        old_paths, new_paths = ({part.path for part in each.parts} for each in (old, new))
        dropped = {self.current / path for path in (*old_paths - new_paths, manifest.FILE_NAME)}
        if self.current.exists():
            # Whatever else someone has put in the tree comes along.
            _link_tree(self.current, self.next, dropped)
        for table in {part.table for part in old.parts} - {part.table for part in new.parts}:
            with suppress(OSError):  # unless someone has put a file there
                (self.next / table).rmdir()
        for part in new.parts:
            (self.next / part.table).mkdir(parents=True, exist_ok=True)
            if part.path not in old_paths:
                os.rename(self.stage / part.name, self.next / part.path)
        with (self.next / manifest.FILE_NAME).open("w") as file:
            file.write(new.to_json())
            file.flush()
            os.fsync(file.fileno())
        for folder in {self.next, *(self.next / part.table for part in new.parts)}:
            _sync(folder)
        outdated: Path | None = self.next
        if not self.current.exists():
            os.rename(self.next, self.current)
            outdated = None
        elif not exchange(self.next, self.current):
            os.rename(self.current, outdated := self.previous)
            os.rename(self.next, self.current)
        _sync(self.root)
        if outdated:
            shutil.rmtree(outdated)

    def set_aside(self, paths: Collection[str], notes: Mapping[str, bytes]) -> Path:
        """Keep the files below `current/` that a commit is about to drop, and notes on them."""
        folder = self.damaged / f"{utc_now():%Y-%m-%dT%H%M%S.%f}"
        folder.mkdir(parents=True)
        for path in paths:
            if (self.current / path).exists():
                (folder / path).parent.mkdir(exist_ok=True)
                _link(self.current / path, folder / path)
        for name, data in notes.items():
            (folder / name).write_bytes(data)
            _sync(folder / name)
        for each in (*folder.glob("*/"), folder, self.damaged, self.root):
            _sync(each)
        return folder


def exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step. False where the system does not offer that."""
    libc, paths = ctypes.CDLL(None, use_errno=True), (os.fsencode(one), os.fsencode(other))
    if sys.platform == "darwin":
        result = libc.renamex_np(*paths, _EXCHANGE)
    elif hasattr(libc, "renameat2"):
        result = libc.renameat2(_AT_CWD, paths[0], _AT_CWD, paths[1], _EXCHANGE)
    else:
        return False
    if result and (code := ctypes.get_errno()) not in _NOT_OFFERED:
        raise OSError(code, os.strerror(code), str(other))
    return not result


def _link_tree(source: Path, target: Path, without: Collection[Path]) -> None:
    target.mkdir()
    for child in source.iterdir():
        if child in without:
            continue
        if child.is_dir() and not child.is_symlink():
            _link_tree(child, target / child.name, without)
        else:
            _link(child, target / child.name)


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # a file system with no hard links
        shutil.copy2(source, target, follow_symlinks=False)
        if not source.is_symlink():
            _sync(target)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
