"""Race `bootlake ingest` against hand-tuned DuckDB SQL on a generated fleet."""

import argparse
import sys
from pathlib import Path

import pyarrow as pa

from benchmarks.measuring import (
    ROOT,
    WORK,
    emptied,
    fleet,
    ingest,
    interleaved,
    print_table,
    run,
    size_mb,
)


def race(logs: Path, rounds: int) -> None:
    store, tables = WORK / "store", WORK / "peer"
    peer = (sys.executable, ROOT / "benchmarks" / "duckdb_peer.py", logs)
    entrants = {"peer": lambda: run(*peer, emptied(tables)), "own": lambda: ingest(logs, store)}
    interleaved(1, entrants)  # fills the page cache and compiles the modules
    costs = interleaved(rounds, entrants)
    theirs, ours = (*costs["peer"], size_mb(tables)), (*costs["own"], size_mb(store))
    raw = [path.read_bytes() for path in sorted(logs.rglob("*.log"))]
    print_table(
        (f"{len(raw):,} runs", "wall s", "CPU s", "peak MB", "output MB"),
        [
            ("DuckDB SQL", *theirs),
            ("bootlake", *ours),
            ("ratio", *(own / other for own, other in zip(ours, theirs, strict=True))),
        ],
    )
    size, packed = sum(map(len, raw)), len(pa.Codec("zstd", 3).compress(b"".join(raw)))
    print(f"raw logs: {size / 1e6:.1f} MB; as one zstd -3 stream: {packed / 1e6:.1f} MB\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--large", action="store_true", help="take 30,000 runs, and not 6,000")
    given = parser.parse_args()
    race(fleet("--runs", "30000", "--nights", "150") if given.large else fleet(), given.rounds)


if __name__ == "__main__":
    main()
