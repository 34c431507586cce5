"""The SQL files that there are: bootlake's own, and those in a user's folders."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from bootlake.errors import UsageError, did_you_mean
from bootlake.query.sql_files import Query, read

ROOT = Path(str(files("bootlake.queries")))


@cache
def shipped() -> dict[str, Query]:
    """The canned queries."""
    paths = sorted(ROOT.glob("*.sql"))
    return {path.stem: replace(read(path), is_ours=True) for path in paths}


def catalogue(folders: Iterable[Path]) -> dict[str, Query]:
    found = dict(shipped())
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"the query folder {folder} does not exist")
        for path in sorted(folder.glob("[!.]*.sql")):
            if path.stem in found or path.stem == "check":
                raise UsageError(f"{path} has the name of another query", "rename the file")
            found[path.stem] = read(path)
    return found


def find(name: str, folders: Iterable[Path]) -> Query:
    if name.endswith(".sql"):
        return read(Path(name))
    known = catalogue(folders)
    if name not in known:
        help = f"{did_you_mean(name, known)}`bootlake queries` lists them all"
        raise UsageError(f"no query is named '{name}'", help)
    return known[name]
