"""A run's events, printed back as klog text."""

from collections.abc import Iterator
from itertools import chain

from bootlake.query.session import Session

_LINES = """
SELECT if(
    format = 'bare',
    '',
    upper(severity[1]) || strftime(ts + to_seconds(utc_offset_s), '%m%d %H:%M:%S.%f')
    || format(' {:>7} {}] ', coalesce(pid, 0), coalesce(caller, '???:1'))
) || coalesce(message, '') AS line
FROM stored_events JOIN stored_runs USING (run_id)
WHERE stored_runs.run_id IN (SELECT unnest($1)) ORDER BY started_at, run_id, seq
"""


def klog_text(session: Session, run_ids: list[str]) -> Iterator[str]:
    """Blocks of whole lines, run after run, each on its server's own clock."""
    batches = session.batches(_LINES, run_ids, uses=("stored_events", "stored_runs"))
    first = next(batches)  # now, while a commit in between can still be met with a retry
    return ("".join(f"{row['line']}\n" for row in rows) for rows in chain([first], batches))
