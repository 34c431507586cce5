"""Every table that derives from `events`."""

import polars as pl

from bootlake.parse.allocations import allocations
from bootlake.parse.traces import traces_and_steps
from bootlake.schema import ALLOCATIONS, EVENTS, TRACE_STEPS, TRACES


def tables(events: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """These events, and the rows that follow from them, by table."""
    traces, steps = traces_and_steps(events)
    return {
        EVENTS.name: events,
        TRACES.name: traces,
        TRACE_STEPS.name: steps,
        ALLOCATIONS.name: allocations(events),
    }
