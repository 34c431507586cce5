"""How fast steps, objects and the logs of nodes are read, and how often `check` is right."""

import argparse
import random
import re
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks import bootstraps
from benchmarks.bootstraps import CNI_IMAGE, KIND, LAST_NIGHT, ZUUL, write_nights
from benchmarks.measuring import (
    BOOTLAKE,
    ROOT,
    WORK,
    Cost,
    emptied,
    fleet,
    interleaved,
    print_table,
    run,
    size_mb,
)
from bootlake import Lake
from bootlake.example import steps_and_pods

RECORDINGS = ROOT / "tests" / "data" / "steps-and-nodes.tar.xz"
HELM = "cilium : Deploy Helm chart"
# By its name: the fault, and the finding, cause and culprit that it must give.
FAULTS: dict[str, tuple[dict[str, float], tuple[str, str, str]]] = {
    "download": ({"download": 3.5}, ("slower", "step", "cilium : Download the CLI")),
    "packages": ({"packages": 2}, ("slower", "step", "containerd : Install packages")),
    "tests": ({"tests": 1.6}, ("slower", "step", "Run the tests")),
    "cni-pull": ({"cni_pull": 3.5}, ("slower", "image_pull", CNI_IMAGE)),
    "scheduling": ({"cart_scheduling": 100}, ("slower", "scheduling", "cart")),
    "start": ({"cart_start": 20}, ("slower", "container_start", "cart")),
    "readiness": ({"cart_readiness": 4}, ("slower", "readiness", "cart")),
    "429": ({"too_many_requests": 1}, ("missing", "image_pull", CNI_IMAGE)),
    "no-package": ({"no_package": 1}, ("failing", "step", "containerd : Install packages")),
}
OF_NODES = ("cni-pull", "scheduling", "start", "429")  # the faults that their logs alone can show
_ID = re.compile(r"\b([0-9a-f]{28})[0-9a-f]{4}")
_START = datetime(2026, 6, 1, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "faults", "alarms"])
    only = parser.parse_args().only
    for name, part in {"speed": speed, "faults": faults, "alarms": alarms}.items():
        if only in (None, name):
            part()


def speed() -> None:
    inputs = {
        "API servers' logs": fleet(),
        "A console of 200 MB": _made("console", _console),
        "Logs of nodes at --v=4": _made("nodes", partial(_node_logs, in_journal=False)),
        "The same in journals": _made("journals", partial(_node_logs, in_journal=True)),
        "Four builds of 5,000 objects": _made("objects", _objects),
    }

    def ingest(logs: Path) -> Cost:
        return run(*BOOTLAKE, "ingest", logs, "--store", emptied(WORK / "store"))

    costs = interleaved(3, {name: partial(ingest, logs) for name, logs in inputs.items()})
    rates = {name: size_mb(inputs[name]) / cost.wall_s for name, cost in costs.items()}
    usual = next(iter(rates.values()))
    print_table(
        ("", "MB", "wall s", "MB/s", "ratio", "peak MB"),
        (
            (n, size_mb(inputs[n]), c.wall_s, rates[n], rates[n] / usual, c.peak_mb)
            for n, c in costs.items()
        ),
    )


def _made(name: str, files: Callable[[], Iterator[tuple[str, str]]]) -> Path:
    if not (folder := WORK / f"whole-{name}").exists():
        unfinished = emptied(WORK / "whole-unfinished")
        for path, text in files():
            bootstraps.write(unfinished, {path: text})
        unfinished.rename(folder)
    return folder


def _build(number: int, start: datetime, short_count: int = 6) -> dict[str, str]:
    truth = bootstraps.bootstrap(random.Random(number), {}, short_count)
    return {
        f"e2e/{number}/{n}": text
        for n, text in bootstraps.files("e2e", truth, start, ["console"]).items()
    }


def _console() -> Iterator[tuple[str, str]]:
    """Of 10,000 tasks, each of which prints 160 lines."""
    said = "Get:1 https://mirror.example.org/ubuntu noble/main amd64 acme-tools amd64 1.2 [120 kB]"
    for path, text in _build(1, _START, 10_000).items():
        yield (
            path,
            re.sub(
                r"(?m)^(.* \| instance \| )TASK.*\n", lambda x: x[0] + f"{x[1]}{said}\n" * 160, text
            ),
        )


def _node_logs(*, in_journal: bool) -> Iterator[tuple[str, str]]:
    """The recordings, on 400 days and with new ids."""
    with tarfile.open(RECORDINGS) as tar:
        members = {
            name: tar.extractfile(f"node/{name}.log") for name in ("kubelet-v4", "containerd")
        }
        texts = {
            name.removesuffix("-v4"): file.read().decode() for name, file in members.items() if file
        }
    for number in range(400):
        day = _START.replace(hour=0, minute=24) + timedelta(days=number)
        yield from _build(number, day).items()
        for program, text in texts.items():
            text = re.sub(
                r"(?m)^([IWE])0101", rf"\g<1>{day:%m%d}", text.replace("2027-01-01", f"{day:%F}")
            )
            text = _ID.sub(rf"\g<1>{number:04}", text)
            if in_journal:
                text = re.sub(r"(?m)^(?=.)", f"{day:%b %d %T} n1 {program}[7]: ", text)
            yield f"e2e/{number}/instance/{program}.log", text


def _objects() -> Iterator[tuple[str, str]]:
    """Each pod has its YAML and its description, of the sizes that real ones have."""
    variables = "".join(
        f"    - name: SETTING_{n}\n      value: some text of {n}\n" for n in range(120)
    )
    printed = "".join(f"      SETTING_{n}:  some text of {n}\n" for n in range(120))
    for number in range(4):
        start, rng = _START + timedelta(days=number), random.Random(number)
        yield from _build(number, start).items()
        pod = bootstraps.bootstrap(rng, {}).pods[2]
        pods = [replace(pod, name=f"app{n // 5}-{n}", workload=f"app{n // 5}") for n in range(2500)]
        for path, text in steps_and_pods.objects(pods, 40, start).items():
            text = text.replace("    name: main\n", f"    name: main\n    env:\n{variables}", 1)
            yield (
                f"e2e/{number}/{path}",
                text.replace("Events:", f"    Environment:\n{printed}Events:"),
            )


def faults(seed_count: int = 10) -> None:
    """Each job has one build a night, and its fault for the last three."""
    logs, lake = emptied(WORK / "whole-faults"), Lake(emptied(WORK / "store"))
    cases = [(name, "zuul", ZUUL) for name in FAULTS] + [(name, "kind", KIND) for name in OF_NODES]
    for name, style, kept in cases:
        for seed in range(seed_count):
            write_nights(logs, f"{style}.{name}.{seed}", FAULTS[name][0], kept, short_count=20)
    lake.ingest(logs)
    found = (
        lake.check(until=LAST_NIGHT.date())
        .findings["job", "finding", "cause", "culprit"]
        .rows_by_key("job")
    )
    rows = []
    for name, style, _ in cases:
        own, right = (
            [found.get(f"{style}.{name}.{seed}", []) for seed in range(seed_count)],
            FAULTS[name][1],
        )
        wrong = sum(any(each[1] and each != right for each in findings) for findings in own)
        rows.append((f"{style}: {name}", own.count([right]), own.count([]), wrong))
    print_table(("", "right", "none", "wrong"), rows)


def alarms(job_count: int = 40, night_count: int = 25) -> None:
    """Nothing changes, in jobs of 300 steps with one, two or four builds a night."""
    logs, lake = emptied(WORK / "whole-alarms"), Lake(emptied(WORK / "store"))
    for job in range(job_count):
        sizes = {
            "night_count": 14 + night_count,
            "builds_a_night": (1, 1, 2, 4)[job % 4],
            "short_count": 300,
        }
        write_nights(logs, f"job{job}", {}, ZUUL, **sizes)
    lake.ingest(logs)
    of_phases, of_steps = 0, 0
    for left in range(night_count):
        found = lake.check(until=(LAST_NIGHT - timedelta(days=left)).date()).findings
        is_of_step = found["step"].eq_missing(found["subject"])
        of_phases += found.filter(~is_of_step)["job"].n_unique()
        of_steps += found.filter(is_of_step)["job"].n_unique()
    hundreds = job_count * night_count / 100
    print_table(
        ("", "in 100 nights"), [("Phases", of_phases / hundreds), ("Steps", of_steps / hundreds)]
    )


if __name__ == "__main__":
    main()
