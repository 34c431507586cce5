"""A run's events, printed back as klog text."""

from collections.abc import Iterator
from itertools import chain

from bootlake.query.session import Session
from bootlake.schema import Row

_LINES = """
SELECT if(
    format = 'bare',
    '',
    upper(severity[1]) || strftime(ts + to_seconds($2), '%m%d %H:%M:%S.%f')
    || format(' {:>7} {}] ', coalesce(pid, 0), coalesce(caller, '???:1'))
) || coalesce(message, '') AS line
FROM stored_events WHERE run_id = $1 ORDER BY seq
"""


def klog_text(session: Session, run: Row) -> Iterator[str]:
    """Blocks of whole lines, on the server's own clock."""
    batches = session.batches(_LINES, run["run_id"], run["utc_offset_s"], uses="stored_events")
    first = next(batches)  # now, while a commit in between can still be met with a retry
    return ("".join(f"{row['line']}\n" for row in rows) for rows in chain([first], batches))
