"""Race `bootlake ingest` against hand-tuned DuckDB SQL on the generator's default fleet."""

import argparse
import sys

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    logs, store, tables = fleet(), WORK / "store", WORK / "peer"
    peer = (sys.executable, ROOT / "benchmarks" / "duckdb_peer.py", logs)
    entrants = {"peer": lambda: run(*peer, emptied(tables)), "own": lambda: ingest(logs, store)}
    interleaved(1, entrants)  # fills the page cache and compiles the modules
    costs = interleaved(parser.parse_args().rounds, entrants)
    theirs, ours = (*costs["peer"], size_mb(tables)), (*costs["own"], size_mb(store))
    print_table(
        ("", "wall s", "CPU s", "peak MB", "output MB"),
        [
            ("DuckDB SQL", *theirs),
            ("bootlake", *ours),
            ("ratio", *(own / other for own, other in zip(ours, theirs, strict=True))),
        ],
    )
    raw = b"".join(path.read_bytes() for path in sorted(logs.rglob("*.log")))
    packed = len(pa.Codec("zstd", 3).compress(raw))
    print(f"raw logs: {len(raw) / 1e6:.1f} MB; as one zstd -3 stream: {packed / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
