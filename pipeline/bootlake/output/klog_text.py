"""A run's events, printed back as klog text."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import chain

from bootlake.errors import BootlakeError, UsageError
from bootlake.query import ranges
from bootlake.query.ranges import Instant, Lines
from bootlake.query.session import Session
from bootlake.schema import Row

_RUNS = """
SELECT run_id, utc_offset_s, started_at, ended_at FROM stored_runs
WHERE list_contains($1, run_id) ORDER BY started_at, run_id
"""
_FILES = """
SELECT source_id, path FROM stored_sources
WHERE list_has_any(run_ids, $1) AND ends_with('/' || path, $2) ORDER BY path
"""
# A run lies in one part, in order. Sorting it would hold it all in memory.
_RECORDS = """
SELECT ts, source_id, if(
    format = 'bare',
    '',
    upper(severity[1]) || strftime(ts + to_seconds($2), '%m%d %H:%M:%S.%f')
    || format(' {:>7} {}] ', coalesce(pid, 0), coalesce(caller, '???:1'))
) || coalesce(message, '') AS text
FROM stored_events
WHERE run_id = $1 AND line_number <= $4
    AND (line_number >= $3 OR line_number + len(string_split(message, chr(10))) > $3)
"""


def klog_text(
    session: Session,
    run_ids: list[str],
    lines: Lines,
    times: tuple[Instant | None, Instant | None],
    notify: Callable[[str], None],
) -> Iterator[str]:
    """Blocks of whole records, run after run, each on its server's own clock."""
    runs = session.rows(_RUNS, run_ids)
    started_at, ended_at = runs[0]["started_at"], max(run["ended_at"] for run in runs)
    start = datetime.min if times[0] is None else ranges.instant(times[0], started_at)
    end = datetime.max if times[1] is None else ranges.instant(times[1], started_at, is_end=True)
    if start > end:
        raise UsageError(f"--from ({start}) is after --to ({end})")
    blocks = _blocks(session, runs, lines, start, end, notify)
    first = next(blocks, None)  # now, while a commit in between can still be met with a retry
    if first is None:
        raise BootlakeError(
            "no record lies in that range",
            f"the log runs for {(ended_at - started_at).total_seconds():.1f} s from "
            f"{started_at:%Y-%m-%d %H:%M:%S} UTC, and lines are numbered as in its raw file",
        )
    return chain([first], blocks)


def _blocks(
    session: Session,
    runs: list[Row],
    lines: Lines,
    start: datetime,
    end: datetime,
    notify: Callable[[str], None],
) -> Iterator[str]:
    run_ids, printed_from = [run["run_id"] for run in runs], set()
    source_ids = _named_files(session, run_ids, lines.file) if lines.file else None
    with session.opening(run_ids):
        for run in runs:
            at, values = run["started_at"], (run["utc_offset_s"], lines.first, lines.last)
            for rows in session.batches(_RECORDS, run["run_id"], *values):
                texts = []
                for row in rows:
                    at = row["ts"] or at  # a bare line goes with the record before it
                    if start <= at <= end and (not source_ids or row["source_id"] in source_ids):
                        texts.append(f"{row['text']}\n")
                        printed_from.add(row["source_id"])
                if texts:
                    yield "".join(texts)
    if lines != Lines() and len(printed_from) > 1:
        notify(f"these are the lines of {len(printed_from)} files; --lines FILE:A-B names one")


def _named_files(session: Session, run_ids: list[str], name: str) -> set[str]:
    def files(ending: str) -> list[Row]:
        return session.rows(_FILES, run_ids, ending)

    if not (found := files("/" + name.removeprefix("./").removeprefix("/"))):
        paths = ", ".join(row["path"] for row in files("")[:10])
        raise UsageError(f"no file of this log is named '{name}'", f"its files are {paths}")
    return {row["source_id"] for row in found}
