"""How ingest grows: with a wrapper, with ten times the runs, with one huge log, and past limits."""

import gzip
import shutil
from functools import partial
from pathlib import Path

from benchmarks.measuring import (
    BOOTLAKE,
    TEN_TIMES,
    WORK,
    emptied,
    fleet,
    ingest,
    interleaved,
    print_table,
    run,
)

CRI_LINE_BYTES = 16 << 10  # containerd splits longer lines, and so every flattened log


def in_cri(logs: Path) -> Path:
    """The same fleet as a container runtime would have written it."""
    folder = WORK / "fleet-cri"
    if not (folder / "truth.json").exists():
        for path in logs.rglob("*.log"):
            stamp = f"{path.parent.parent.name}T22:00:00.123456789Z stderr".encode()
            target = folder / "logs" / path.relative_to(logs)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                for line in path.read_bytes().splitlines():
                    for at in range(0, len(line), CRI_LINE_BYTES):
                        end = at + CRI_LINE_BYTES
                        tag = b"P" if end < len(line) else b"F"
                        file.write(b"%b %b %b\n" % (stamp, tag, line[at:end]))
        shutil.copy(logs.parent / "truth.json", folder)
    return folder / "logs"


def past_limits() -> dict[str, Path]:
    """Small files that decompress to more than a limit allows."""
    record, mebibyte = b"I0528 00:35:50.047100       1 server.go:1] Version: v1.30.3\n", 1 << 20
    fillings = {
        "a record of 1 GiB": (b"x" * mebibyte, 1 << 10),
        "a file of 17 GiB": (record * (mebibyte // len(record) + 1), 17 << 10),
    }
    paths = {}
    for name, (block, count) in fillings.items():
        paths[name] = WORK / f"limit-{count}.log.gz"
        paths[name].write_bytes(gzip.compress(record) + gzip.compress(block) * count)
    return paths


def main() -> None:
    plain, store = fleet(), WORK / "store"
    fleets = {"6,000 runs": plain, "in CRI": in_cri(plain), "60,000 runs": fleet(*TEN_TIMES)}
    costs = interleaved(3, {name: partial(ingest, logs, store) for name, logs in fleets.items()})
    costs["one log of 2 GB"] = ingest(fleet("--big", "2000"), store)
    for name, path in past_limits().items():
        costs[name] = run(*BOOTLAKE, "ingest", path, "--store", emptied(store), statuses=(1,))
    base = costs["6,000 runs"]
    print_table(
        ("", "wall s", "CPU s", "peak MB", "wall ratio", "peak ratio"),
        [(n, *c, c.wall_s / base.wall_s, c.peak_mb / base.peak_mb) for n, c in costs.items()],
    )


if __name__ == "__main__":
    main()
