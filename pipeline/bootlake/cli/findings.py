"""Findings, as `check`, `gate` and `nightly` print them."""

from typing import TYPE_CHECKING

from bootlake.terminal import visible

if TYPE_CHECKING:
    from bootlake.check.verdict import CheckResult
    from bootlake.schema import Row

MOST_PRINTED = 10  # findings, and notes on what could not be judged


def finding_lines(
    result: "CheckResult", count: int, show: str | None, *, room: int | None = None
) -> list[str]:
    """`show` is the command for an example, if that is stored, with `{}` for its id.

    Where they would take more than `room` lines, the last ones have only their first line.
    """
    blocks = [_block(row, show) for row in result.most_pressing(count)]
    more = result.findings.height - len(blocks)
    ending = [f"... and {more:,} more; --format csv, and check.csv, have them all"] if more else []
    for block in reversed(blocks):
        if room is not None and sum(map(len, blocks)) + len(ending) > room:
            del block[1:]
    return [visible(line) for block in (*blocks, ending) for line in block]


def note_lines(result: "CheckResult", count: int = MOST_PRINTED) -> list[str]:
    notes = result.remarks
    if more := len(notes[count:]):
        ending = f"... and {more:,} more such notes; --format junit, and check.xml, have them"
        notes = [*notes[:count], ending]
    return [f"note: {visible(note)}" for note in notes]


def _block(row: "Row", show: str | None) -> list[str]:
    from bootlake.check.finding import place

    cohort = f" [{row['cohort']}]" if row["cohort"] else ""
    command = f" ({show.replace('{}', row['run_id'] or row['build_id'], 1)})" if show else ""
    cause = row["why"] or (row["evidence"] and "unknown")
    further = {
        "changed": row["changed"],
        "cause": ". ".join(filter(None, [cause, row["evidence"]])),
        "run" if row["run_id"] else "build": row["title"] + command,
        "at ": place(row),
        "url": row["url"],
        "acknowledged:": row["acknowledged"],
    }
    return [
        f"{row['finding']}{cohort}: {row['detail']}",
        *(f"    {name} {text}" for name, text in further.items() if text),
    ]
