"""Events to tables: which stage gives which."""

import polars as pl

from bootlake.components.apiserver import milestones, traces
from bootlake.components.apiserver.allocations import allocations
from bootlake.components.apiserver.endpoints import endpoints
from bootlake.components.apiserver.facts import Facts
from bootlake.components.apiserver.failures import failures
from bootlake.components.apiserver.repeats import Tallied
from bootlake.components.apiserver.rules import OLD_START_KINDS
from bootlake.components.firsts import Firsts
from bootlake.components.klog.distinct import detached
from bootlake.schema import ALLOCATIONS, ENDPOINTS, EVENTS, FAILURES, RUN_MILESTONES, Table

# Traces take several times their size in memory. So they wait until their events are freed, which
# lowers the peak by 5%, and until there are this many bytes of them or the task ends.
_TRACE_BYTES_AT_ONCE = 2 << 20
_OLD_VERSION = r"^v1\.(?:\d|1[0-4])\."


class ApiServerDeriver:
    def __init__(self) -> None:
        self._kinds, self._tallied = Firsts(), Tallied()
        self._signs: list[pl.DataFrame] = []  # see `_in_context`
        self._milestones: list[pl.DataFrame] = []
        self._traces: list[pl.DataFrame] = []
        self._facts = Facts()

    def add(self, events: pl.DataFrame) -> dict[Table, pl.DataFrame]:
        events = self._in_context(events)
        is_first = self._kinds.of(events.select("run_id", "kind", "subject"))
        events = EVENTS.conform(events.with_columns(is_first=is_first))
        once = events
        if len(repeats := self._tallied.repeats(events)):
            once = events.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(repeats.implode()))
        self._milestones.append(detached(milestones.candidates(events)))
        self._traces.append(detached(traces.candidates(once)))
        self._facts.add(events)
        return {
            EVENTS: events,
            ALLOCATIONS: allocations(once),
            FAILURES: detached(failures(once)),
            ENDPOINTS: detached(endpoints(events)),
        }

    def catch_up(self) -> dict[Table, pl.DataFrame]:
        saved_bytes = sum(saved["message"].str.len_bytes().sum() for saved in self._traces)
        return self._trace_tables() if saved_bytes >= _TRACE_BYTES_AT_ONCE else {}

    def finish(self) -> tuple[dict[Table, pl.DataFrame], pl.DataFrame]:
        rows = {RUN_MILESTONES: milestones.milestones(pl.concat(self._milestones))}
        return rows | self._trace_tables(), self._facts.by_run()

    def _trace_tables(self) -> dict[Table, pl.DataFrame]:
        saved, self._traces = self._traces, []
        return traces.traces_and_steps(pl.concat(saved)) if saved else {}

    def _in_context(self, events: pl.DataFrame) -> pl.DataFrame:
        """What only an old server says as it starts is `other` after a sign of anything else."""
        kind = pl.col("kind")
        narrow = events.select("run_id", "seq", "kind", "subject")
        signs = narrow.filter(kind.is_in(["serving", "version"])).filter(
            ~((kind == "version") & pl.col("subject").str.contains(_OLD_VERSION))
        )
        self._signs.append(detached(signs.select("run_id", "seq")))
        if not events["kind"].is_in(OLD_START_KINDS).any():
            return events
        firsts = pl.concat(self._signs).group_by("run_id").min()
        first = pl.col("run_id").replace_strict(*firsts, default=None, return_dtype=pl.Int64)
        is_late = kind.is_in(OLD_START_KINDS) & (pl.col("seq") > first)
        other = pl.lit("other", events["kind"].dtype)
        return events.with_columns(kind=pl.when(is_late).then(other).otherwise(kind))
