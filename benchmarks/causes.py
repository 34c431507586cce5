"""Print the true causes of the recorded faults against those that `delays` names."""

import json
import tarfile
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import ROOT, print_table
from bootlake import Lake
from bootlake.schema import Row

RECORDINGS = ROOT / "tests" / "data" / "control-plane"
SECOND_SITE = ROOT / "tests" / "data" / "second-site.tar.xz"
# At the first site every fault strikes one phase, and its `truth.json` names no right causes.
FAULTY_PHASE = "service:cert-manager/cert-manager"
RIGHT_CAUSES = {
    "healthy": (),
    "slow_disk": ("etcd_disk", "etcd"),  # under 1 s, no log tells a slow disk from a slow etcd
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
    "all logs": [],
    "no audit log": ["audit"],
    "no etcd log": ["etcd"],
    "the API server's alone": ["audit", "etcd", "controllers"],
}
_DELAYS = "SELECT labels['case'] AS name, delays.* FROM delays JOIN runs USING (run_id)"


@dataclass(frozen=True)
class Recording:
    name: str
    condition: str
    phase: str  # the milestone that ends the phase that was struck
    right: tuple[str, ...]  # none, if it is healthy
    chain: tuple[str, ...]  # the one to pin
    node_count: int

    def mark(self, delay: Row | None) -> str:
        if delay is None:
            return "no delay"
        if delay["cause"] in self.right:
            return "right"
        return f"wrong, as {delay['certainty']}" if delay["certainty"] else "unknown"


def main() -> None:
    sites = {"first": sorted(RECORDINGS.glob("*.tar.xz")), "second": [SECOND_SITE]}
    for site, archives in sites.items():
        with tempfile.TemporaryDirectory() as folder:
            print(f"The {site} site")
            logs = Path(folder) / "logs"
            _print_site(logs, unpack(archives, logs))


def unpack(archives: Iterable[Path], folder: Path) -> list[Recording]:
    for archive in archives:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
    return [_recording(path) for path in sorted(folder.glob("*/*/truth.json"))]


def _recording(path: Path) -> Recording:
    truth, folder = json.loads(path.read_text(encoding="utf-8")), path.parent
    return Recording(
        name=f"{folder.parent.name}/{folder.name}",
        condition=truth["condition"],
        phase=truth.get("phase") or FAULTY_PHASE,
        right=tuple(truth["right"] if "right" in truth else RIGHT_CAUSES[truth["condition"]]),
        chain=tuple(truth.get("chain", ())),
        node_count=len(list(folder.glob("kube-apiserver*.log"))),
    )


def delays_among(store: Path, recordings: list[Recording]) -> list[Row]:
    """Those of a cohort of these recordings, which have one chain."""
    settings, chain = store.with_suffix(".toml"), recordings[0].chain
    settings.write_text(f"chain = {json.dumps(chain)}" if chain else "", encoding="utf-8")
    names = [each.name for each in recordings]
    return Lake(store, config=settings).sql(_DELAYS, where={"case": names}).to_dicts()


def delay_of(store: Path, fault: Recording, recordings: list[Recording]) -> Row | None:
    """A fault is judged in a cohort of itself and the healthy recordings with as many nodes."""
    delays = delays_among(store, [fault, *_healthy(recordings, fault.node_count)])
    own = (row for row in delays if (row["name"], row["to_milestone"]) == (fault.name, fault.phase))
    return next(own, None)


def _healthy(recordings: list[Recording], node_count: int) -> list[Recording]:
    return [each for each in recordings if not each.right and each.node_count == node_count]


def _print_site(logs: Path, recordings: list[Recording]) -> None:
    cells: dict[str, list[str]] = defaultdict(list)
    for number, skip in enumerate(_SKIPPED.values()):
        store = logs.with_name(f"store-{number}")
        Lake(store).ingest(logs, label_from=LABELS, skip=skip)
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        marks = Counter[str]()
        for fault in (each for each in recordings if each.right):
            delay = delay_of(store, fault, recordings)
            counts[fault.condition][_words(delay)] += 1
            marks[fault.mark(delay)] += 1
        counts["all faults"], counts["healthy, any phase"] = marks, Counter()
        for node_count in {each.node_count for each in recordings}:
            delays = delays_among(store, _healthy(recordings, node_count))
            counts["healthy, any phase"].update(map(_words, delays))
        for condition, own in counts.items():
            words = ", ".join(f"{count} {what}" for what, count in own.most_common())
            cells[condition].append(words or "no delay")
    print_table(("fault", *_SKIPPED), [(condition, *own) for condition, own in cells.items()])


def _words(delay: Row | None) -> str:
    if delay is None:
        return "no delay"
    return str(delay["cause"]) + (" (shown)" if delay["certainty"] == "shown" else "")


if __name__ == "__main__":
    main()
