"""Events to tables: which stage gives which."""

import polars as pl

from bootlake.components.apiserver import milestones, traces
from bootlake.components.apiserver.allocations import allocations
from bootlake.components.apiserver.endpoints import endpoints
from bootlake.components.apiserver.facts import Facts
from bootlake.components.apiserver.failures import failures
from bootlake.components.klog.distinct import detached
from bootlake.schema import ALLOCATIONS, ENDPOINTS, EVENTS, FAILURES, MILESTONES, Table

# Traces take several times their size in memory. So they wait until their events are freed, which
# lowers the peak by 5%, and until there are this many bytes of them or the task ends.
_TRACE_BYTES_AT_ONCE = 2 << 20


class ApiServerDeriver:
    def __init__(self) -> None:
        self._seen: list[tuple[set[str], pl.Series]] = []  # for each frame, see `_is_first`
        self._firsts: list[pl.DataFrame] = []
        self._traces: list[pl.DataFrame] = []
        self._facts = Facts()

    def add(self, events: pl.DataFrame) -> dict[Table, pl.DataFrame]:
        events = EVENTS.conform(events.with_columns(is_first=self._is_first(events)))
        self._firsts.append(detached(milestones.candidates(events)))
        self._traces.append(detached(traces.candidates(events)))
        self._facts.add(events)
        return {
            EVENTS: events,
            ALLOCATIONS: allocations(events),
            FAILURES: detached(failures(events)),
            ENDPOINTS: detached(endpoints(events)),
        }

    def catch_up(self) -> dict[Table, pl.DataFrame]:
        saved_bytes = sum(saved["message"].str.len_bytes().sum() for saved in self._traces)
        return self._trace_tables() if saved_bytes >= _TRACE_BYTES_AT_ONCE else {}

    def finish(self) -> tuple[dict[Table, pl.DataFrame], pl.DataFrame]:
        rows = {MILESTONES: milestones.milestones(pl.concat(self._firsts))}
        return rows | self._trace_tables(), self._facts.by_run()

    def _trace_tables(self) -> dict[Table, pl.DataFrame]:
        saved, self._traces = self._traces, []
        return traces.traces_and_steps(pl.concat(saved)) if saved else {}

    def _is_first(self, events: pl.DataFrame) -> pl.Series:
        """Each frame leaves the ids of its runs, and a hash of each new run, kind and subject."""
        run_ids = set(events["run_id"].rle().struct["value"])
        keys = events.select("run_id", "kind", "subject").hash_rows()
        is_first = keys.is_first_distinct()
        if earlier := [seen for runs, seen in self._seen if runs & run_ids]:
            is_first &= ~keys.is_in(pl.concat(earlier).implode())
        self._seen.append((run_ids, keys.filter(is_first)))
        return is_first
