"""Generated fleets in which one known thing changes on the last night."""

from pathlib import Path

from benchmarks import scenarios
from benchmarks.scenarios import Change

UNTIL = "2026-03-08"


SLOWER = Change(day=7, slower={"group:cilium.io": 1.5})


PHASE = "service:kube-system/kube-dns -> group:cilium.io"


def night(lake, change, folder="logs", seed=1, **options):
    scenarios.write_fleet(Path(folder), seed, 8, 20, change)
    lake.ingest(folder, **options)
    return lake
