"""A run's events, printed back as klog text."""

from collections.abc import Iterator
from itertools import chain

from bootlake.query.session import Session

# A run lies in one part, in order. Sorting it would hold it all in memory.
_LINES = """
SELECT if(
    format = 'bare',
    '',
    upper(severity[1]) || strftime(ts + to_seconds($2), '%m%d %H:%M:%S.%f')
    || format(' {:>7} {}] ', coalesce(pid, 0), coalesce(caller, '???:1'))
) || coalesce(message, '') AS line
FROM stored_events WHERE run_id = $1
"""
_OFFSET = "SELECT utc_offset_s FROM stored_runs WHERE run_id = $1"


def klog_text(session: Session, run_ids: list[str]) -> Iterator[str]:
    """Blocks of whole lines, run after run, each on its server's own clock."""
    blocks = _blocks(session, run_ids)
    first = next(blocks)  # now, while a commit in between can still be met with a retry
    return chain([first], blocks)


def _blocks(session: Session, run_ids: list[str]) -> Iterator[str]:
    with session.opening(run_ids):
        for run_id in run_ids:
            (run,) = session.rows(_OFFSET, run_id, uses=["stored_runs"])
            for rows in session.batches(
                _LINES, run_id, run["utc_offset_s"], uses=["stored_events"]
            ):
                yield "".join(f"{row['line']}\n" for row in rows)
