"""Stores in which one thing is very numerous: shared Services, failed calls, generated names."""

import random
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks import scenarios
from benchmarks.measuring import WORK, emptied
from benchmarks.scenarios import FIRST_DAY, Change
from bootlake import Lake
from bootlake.example.made_up import allocation, line

DAYS, RUNS_A_DAY = 15, 10
UNTIL = f"{FIRST_DAY + timedelta(days=DAYS - 1):%Y-%m-%d}"
_FAILED_CALL = (
    'Failed calling webhook, failing open hook.example.com: failed calling webhook "hook.example.'
    'com": failed to call webhook: Post "https://hook.shop.svc:443/x": connection refused'
)

Lines = Callable[[datetime, random.Random], Iterator[str]]


def shared_services(count: int) -> Path:
    """They come within two minutes, each at about its own moment."""

    def lines(start: datetime, rng: random.Random) -> Iterator[str]:
        times = [(120 * number / count + rng.random(), number) for number in range(count)]
        for seconds, number in sorted(times):
            message = allocation(f"shop/service-{number}", f"10.97.{number // 250}.{number % 250}")
            yield line(start + timedelta(seconds=seconds), message)

    return _store(f"services-{count}", RUNS_A_DAY, lines)


def chained_services(count: int) -> Path:
    """They come 0.6 s apart, so each ends a phase of the chain. There are 450 clusters."""

    def lines(start: datetime, rng: random.Random) -> Iterator[str]:
        for number in range(count):
            message = allocation(f"shop/service-{number}", f"10.97.{number // 250}.{number % 250}")
            yield line(start + timedelta(seconds=0.6 * number + 0.05 * rng.random()), message)

    return _store(f"chained-{count}", 30, lines)


def failed_calls(count: int) -> Path:
    """In each run a webhook's Service is made again and again, and a call fails each time."""

    def lines(start: datetime, rng: random.Random) -> Iterator[str]:
        for number in range(count):
            moment = start + timedelta(seconds=number)
            yield line(moment, allocation("shop/hook", "10.97.0.1"))
            yield line(moment + timedelta(seconds=rng.random()), _FAILED_CALL, "W")

    return _store(f"calls-{count}", 1, lines)


def generated_names(runs_a_day: int) -> Path:
    """Each run has 20 Services, API groups and errors that no other has."""

    def lines(start: datetime, rng: random.Random) -> Iterator[str]:
        for number in range(20):
            name = "".join(rng.choices("bcdfghjklmnpqrstvwxz2456789", k=8))
            moment = start + timedelta(seconds=number)
            yield line(moment, allocation(f"e2e-{name}/web", f"10.97.0.{number}"))
            yield line(moment, f"Adding GroupVersion {name}.example.com v1 to ResourceManager")
            yield line(moment, f'namespace "e2e-{name}" is being terminated', "E")

    return _store(f"names-{runs_a_day}", runs_a_day, lines)


def _store(name: str, runs_a_day: int, lines: Lines) -> Path:
    """Two jobs whose runs go on with these lines. It is made once."""
    if (store := WORK / f"store-{name}").exists():
        return store
    logs, rng = emptied(WORK / "crowd"), random.Random(1)
    for path, text in scenarios.fleet(1, DAYS, runs_a_day, Change()):
        ended = datetime.strptime(f"{FIRST_DAY.year}{text.splitlines()[-1][1:21]}", "%Y%m%d %X.%f")
        (file := logs / rng.choice(["job-a", "job-b"]) / path).parent.mkdir(parents=True)
        file.write_text(text + "".join(lines(ended + timedelta(seconds=1), rng)))
    lake = Lake(emptied(WORK / "store-unfinished"))
    lake.ingest(logs, label_from="/(?P<job>job-.)/")
    return lake.path.rename(store)
