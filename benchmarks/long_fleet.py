"""A fleet of 600 nights that has some of everything, and stores of its last nights.

Each night has the four jobs of `month.py`, with their builds and further nodes; 70 runs that derive
from the samples; and 8 recorded control planes, one of them with its audit log.
"""

import random
import shutil
import tarfile
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import chain
from pathlib import Path

from benchmarks import make_fleet
from benchmarks.causes import RECORDINGS
from benchmarks.measuring import BOOTLAKE, ROOT, WORK, emptied, run
from benchmarks.month import LAST_DAY, write_month

NIGHTS = 600
_SAMPLES_A_NIGHT, _RECORDINGS_A_NIGHT = 70, 8
_RECORDED_ON = date(2026, 12, 26)
_LABELS = r"/logs/(?P<job>samples|recorded)/"


def first_day(nights: int) -> date:
    return LAST_DAY - timedelta(days=nights - 1)


def store(nights: int) -> Path:
    """A store of the last nights. It is made once, from one ingest of the whole fleet."""
    if (folder := WORK / f"store-{nights}-nights").exists():
        return folder
    unfinished = WORK / "store-unfinished"
    if nights == NIGHTS:
        run(*BOOTLAKE, "ingest", logs(), "--label-from", _LABELS, "--store", emptied(unfinished))
    else:
        shutil.copytree(store(NIGHTS), emptied(unfinished))
        run(*BOOTLAKE, "store", "prune", "--before", str(first_day(nights)), "--store", unfinished)
    return unfinished.rename(folder)


def logs() -> Path:
    """Filed by job, as a CI does, and not by night. They are made once."""
    if not (folder := WORK / "long-fleet").exists():
        unfinished = emptied(WORK / "fleet-unfinished")
        write_month(unfinished / "logs", seed=1, day_count=NIGHTS)
        for name, text in chain(_from_samples(), _recorded()):
            (path := unfinished / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        unfinished.rename(folder)
    return folder / "logs"


def _days() -> list[date]:
    return [first_day(NIGHTS) + timedelta(days=night) for night in range(NIGHTS)]


def _from_samples() -> Iterator[tuple[str, str]]:
    samples = sorted((ROOT / "data" / "samples").glob("*.txt"))
    templates, rng = list(map(make_fleet.load_template, samples)), random.Random(1)
    for day in _days():
        for number in range(_SAMPLES_A_NIGHT):
            start = datetime.combine(day, time(1)) + timedelta(hours=rng.uniform(0, 5))
            text, _ = make_fleet.render(templates[number % len(templates)], start, rng)
            yield f"samples/{day}/{number}/kube-apiserver.log", text


def _recorded() -> Iterator[tuple[str, str]]:
    recordings: dict[Path, dict[str, str]] = {}
    with tarfile.open(RECORDINGS / "round-1.tar.xz") as tar:
        for member in tar:
            if (path := Path(member.name)).suffix == ".log" and (file := tar.extractfile(member)):
                recordings.setdefault(path.parent, {})[path.name] = file.read().decode()
    rng = random.Random(1)
    for day in _days():
        for number, case in enumerate(rng.sample(sorted(recordings), _RECORDINGS_A_NIGHT)):
            for name, text in recordings[case].items():
                if name != "audit.log" or not number:
                    yield f"recorded/{day}/{number}/{name}", _moved(text, day)


def _moved(text: str, day: date) -> str:
    for form in ("%Y-%m-%d", "%d-%b-%Y", "I%m%d ", "W%m%d ", "E%m%d ", "F%m%d "):
        text = text.replace(_RECORDED_ON.strftime(form), day.strftime(form))
    return text
