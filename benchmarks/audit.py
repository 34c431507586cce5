"""Race the ingest of audit logs against one DuckDB statement, and weigh one very large log."""

import random
import re
import sys
import tarfile
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from itertools import cycle
from pathlib import Path
from uuid import UUID

from benchmarks.causes import RECORDINGS
from benchmarks.measuring import (
    BOOTLAKE,
    ROOT,
    WORK,
    Cost,
    emptied,
    interleaved,
    print_table,
    run,
    size_mb,
)

_AUDIT_ID = re.compile(r'(?<="auditID":")[^"]+')


def main() -> None:
    store, table = WORK / "store", WORK / "requests.parquet"

    def own(logs: Path) -> Cost:
        return run(*BOOTLAKE, "ingest", logs, "--store", emptied(store))

    def peer(logs: Path) -> Cost:
        return run(sys.executable, ROOT / "benchmarks" / "audit_peer.py", logs, table)

    rows = []
    for title, logs in (
        ("400 MB, folders", _logs(400, one=False)),
        ("400 MB, one file", _logs(400)),
    ):
        costs = interleaved(7, {"own": partial(own, logs), "peer": partial(peer, logs)})
        ours, theirs = (*costs["own"], size_mb(store)), (*costs["peer"], table.stat().st_size / 1e6)
        rows += [
            (f"{title}: DuckDB SQL", *theirs),
            ("  bootlake", *ours),
            ("  ratio", *(each / other for each, other in zip(ours, theirs, strict=True))),
        ]
    rows.append(("4 GB, one file: bootlake", *own(_logs(4000)), size_mb(store)))
    print_table(("", "wall s", "CPU s", "peak MB", "output MB"), rows)


def _logs(megabytes: int, *, one: bool = True) -> Path:
    """A folder with that much of the recordings, each time with new ids and dates. Made once."""
    folder = WORK / f"audit-{megabytes}-{'one' if one else 'folders'}"
    if not folder.exists():
        unfinished, size = emptied(WORK / "audit-unfinished"), 0
        unfinished.mkdir(parents=True)
        for number, text in enumerate(_texts()):
            path = unfinished / ("all" if one else str(number)) / "audit.log"
            path.parent.mkdir(exist_ok=True)
            with path.open("a") as file:
                size += file.write(text)
            if size >= megabytes * 1e6:
                break
        unfinished.rename(folder)
    return folder


def _texts() -> Iterator[str]:
    recorded = []
    for archive in sorted(RECORDINGS.glob("*.tar.xz")):
        with tarfile.open(archive) as tar:
            files = (tar.extractfile(each) for each in tar if each.name.endswith("audit.log"))
            recorded += [file.read().decode() for file in files if file]
    seeded = random.Random(1)
    for number, text in enumerate(cycle(recorded)):
        olds = dict.fromkeys(_AUDIT_ID.findall(text))
        ids = {old: str(UUID(int=seeded.getrandbits(128), version=4)) for old in olds}
        text = _AUDIT_ID.sub(lambda found: ids[found[0]], text)  # noqa: B023
        yield text.replace("2026-12-26", str(date(2010, 1, 1) + timedelta(days=number)))


if __name__ == "__main__":
    main()
