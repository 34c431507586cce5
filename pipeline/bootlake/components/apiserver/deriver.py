"""Events to tables: which stage gives which."""

import polars as pl

from bootlake.components.apiserver import milestones
from bootlake.components.apiserver.allocations import allocations
from bootlake.components.apiserver.facts import Facts
from bootlake.components.apiserver.failures import failures
from bootlake.components.apiserver.traces import traces_and_steps
from bootlake.components.klog.distinct import detached
from bootlake.schema import ALLOCATIONS, EVENTS, FAILURES, MILESTONES, TRACE_STEPS, TRACES, Table


class ApiServerDeriver:
    def __init__(self) -> None:
        self._seen = pl.Series(dtype=pl.UInt64)  # a hash of each run, kind and subject so far
        self._firsts: list[pl.DataFrame] = []
        self._facts = Facts()

    def add(self, events: pl.DataFrame) -> dict[Table, pl.DataFrame]:
        events = EVENTS.conform(events.with_columns(is_first=self._is_first(events)))
        self._firsts.append(detached(milestones.candidates(events)))
        self._facts.add(events)
        traces, steps = traces_and_steps(events)
        return {
            EVENTS: events,
            TRACES: traces,
            TRACE_STEPS: steps,
            ALLOCATIONS: allocations(events),
            FAILURES: detached(failures(events)),
        }

    def finish(self) -> tuple[dict[Table, pl.DataFrame], pl.DataFrame]:
        return {MILESTONES: milestones.milestones(pl.concat(self._firsts))}, self._facts.by_run()

    def _is_first(self, events: pl.DataFrame) -> pl.Series:
        keys = events.select("run_id", "kind", "subject").hash_rows()
        is_first = keys.is_first_distinct() & ~keys.is_in(self._seen.implode())
        self._seen = pl.concat([self._seen, keys.filter(is_first)])
        return is_first
