"""Print the true causes of the recorded faults against those that `delays` names."""

import re
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.measuring import ROOT, print_table
from bootlake import Lake
from bootlake.schema import Row

RECORDINGS = ROOT / "tests" / "data" / "control-plane"
FAULTY_PHASE = "service:cert-manager/cert-manager"
# Under 1 s, no log tells a slow disk from a slow etcd.
RIGHT_CAUSES = {
    "slow_disk": ("etcd_disk", "etcd"),
    "etcd_frozen": ("etcd",),
    "etcd_frozen_long": ("etcd",),
    "slow_webhook": ("webhook",),
    "apiserver_starved": ("apiserver",),
    "noisy_client": ("client_load",),
    "failed_addon": ("refused",),
    "client_waits": ("waiting",),
}
LABELS = r"/(?P<case>(?P<condition>\w+)(?:@[\w.]+)?/\d+)/[^/]+$"
_SKIPPED = {
    "all five logs": [],
    "no audit log": ["audit"],
    "no etcd log": ["etcd"],
    "the API server's log alone": ["audit", "etcd", "controllers"],
}
_DELAYS = "SELECT labels['case'] AS name, delays.* FROM delays JOIN runs USING (run_id)"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        logs = Path(folder) / "logs"
        for archive in RECORDINGS.glob("*.tar.xz"):
            with tarfile.open(archive) as tar:
                tar.extractall(logs, filter="data")
        for number, (title, skip) in enumerate(_SKIPPED.items()):
            lake = Lake(Path(folder) / f"store-{number}")
            lake.ingest(logs, label_from=LABELS, skip=skip)
            print(title)
            _print_causes(lake)


def _print_causes(lake: Lake) -> None:
    """Each fault is judged in a cohort of itself and all the healthy recordings."""
    names = lake.sql("SELECT labels['case'] FROM runs ORDER BY 1").to_series().to_list()
    healthy = [name for name in names if name.startswith("healthy")]
    named: dict[str, Counter[str]] = {condition: Counter() for condition in RIGHT_CAUSES}
    marks = Counter[str]()
    for name in sorted(set(names) - set(healthy)):
        delays = lake.sql(_DELAYS, where={"case": [*healthy, name]})
        found = delays.filter(name=name, to_milestone=FAULTY_PHASE).to_dicts()
        condition = re.split("[@/]", name)[0]
        named[condition][_words(found[0]) if found else "no delay"] += 1
        marks[_mark(condition, found[0]) if found else "no delay"] += 1
    rows = lake.sql(_DELAYS, where={"case": healthy}).to_dicts()
    named[f"healthy ({len(healthy)} clusters, any phase)"] = Counter(map(_words, rows))
    print_table(("true", "named"), [(true, _listed(counts)) for true, counts in named.items()])
    print(f"of {marks.total()} faults: {_listed(marks)}\n")


def _words(delay: Row) -> str:
    return f"{delay['cause']} ({delay['certainty']})" if delay["certainty"] else "unknown"


def _mark(condition: str, delay: Row) -> str:
    if delay["cause"] in RIGHT_CAUSES[condition]:
        return "right"
    return f"wrong, as {delay['certainty']}" if delay["certainty"] else "unknown"


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts.most_common())


if __name__ == "__main__":
    main()
