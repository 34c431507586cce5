"""Any order of ingest, growth, pruning, compaction and reparsing, against a dictionary."""

import tempfile
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from bootlake import Lake
from logs import START, log, request, write
from stores import table

DAYS = st.integers(0, 2)


class StoreAgainstModel(RuleBasedStateMachine):
    @initialize()
    def start(self):
        self.folder = Path(tempfile.mkdtemp(dir="."))
        self.lake = Lake(self.folder / "store")
        self.on_disk, self.stored, self.pruned = {}, {}, set()  # the length of each day's run
        self.collect(0, "a", 1, force=False)

    @rule(day=DAYS, copy=st.sampled_from("ab"), length=st.integers(1, 4), force=st.booleans())
    def collect(self, day, copy, length, force):
        text = log(
            *((second, request(600)) for second in range(1, length + 1)),
            start=START + timedelta(day),
        )
        write(self.folder / "logs" / f"{day}{copy}.log", text)
        self.on_disk[day, copy] = length
        self.lake.ingest(self.folder / "logs", force=force)
        for (day, _), length in self.on_disk.items():
            if force or day not in self.pruned:
                self.stored[day] = max(length, self.stored.get(day, 0))
                self.pruned.discard(day)

    @rule(day=DAYS)
    def prune(self, day):
        self.lake.prune(before=START + timedelta(day, hours=1))
        self.pruned |= {each for each in self.stored if each <= day}
        self.stored = {each: length for each, length in self.stored.items() if each > day}

    @rule()
    def compact(self):
        self.lake.compact()

    @rule()
    def reparse(self):
        self.lake.reparse()

    @invariant()
    def store_is_the_model(self):
        self.lake.verify()
        runs = table(self.lake, "runs")["started_at", "event_count"].rows()
        assert {(start - START).days: count - 3 for start, count in runs} == self.stored
        assert table(self.lake, "trace_steps").height == sum(self.stored.values())


TestStoreAgainstModel = pytest.mark.slow(StoreAgainstModel.TestCase)
TestStoreAgainstModel.settings = settings(max_examples=4, stateful_step_count=10)
