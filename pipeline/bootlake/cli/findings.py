"""Findings, as `check`, `gate` and `nightly` print them."""

from typing import TYPE_CHECKING

from bootlake.terminal import visible

if TYPE_CHECKING:
    from bootlake.check.verdict import CheckResult
    from bootlake.schema import Row

MOST_PRINTED = 10  # findings, and notes on what could not be judged


def finding_lines(
    result: "CheckResult",
    count: int,
    show: str | None,
    *,
    is_brief: bool = False,
    room: int | None = None,
) -> list[str]:
    """What is new, what has ended, and what still stands.

    `show` has the options of the command that shows an example, if that is stored. With `is_brief`,
    a finding that is not new has only its first line. So have the last new ones, where they would
    take more than `room` lines.
    """
    from bootlake.check.finding import counted
    from bootlake.check.news import span

    rows, endings = result.most_pressing(count), result.told_endings
    new = [_block(row, show) for row in rows if row["is_new"] and not row["acknowledged"]]
    old = [_block(row, show) for row in rows[len(new) :]]
    for row, block in zip(rows[len(new) :], old, strict=True):
        if not row["is_new"]:
            known = "acknowledged, " if row["acknowledged"] else ""
            block[0] += f" ({known}{counted(result.age_days(row), 'day')} old)"
            del block[1 if is_brief else len(block) :]
    ended = [
        [f"{ending}: {row['finding']}{_cohort(row)}: {_about(row)}{span(row)}"]
        for row, ending in endings[: count // 2 or None]
    ]
    if more := len(endings) - len(ended):
        ended.append([f"... and {more:,} more; the query `changes` has them all"])
    has_past = ended or not all(row["is_new"] for row in rows)
    parts = {"NEW": new, "FIXED" if result.fixed else "ENDED": ended, "STILL STANDING": old}
    blocks = [
        block
        for title, own in parts.items()
        for block in ([[title], *own] if own and has_past else own)
    ]
    if more := result.findings.height - len(rows):
        blocks.append([f"... and {more:,} more; --format csv, and check.csv, have them all"])
    for block in reversed(blocks):
        if room is not None and sum(map(len, blocks)) > room:
            del block[1:]
    return [visible(line) for block in blocks for line in block]


def _about(row: "Row") -> str:
    return "" if row["subject"] in ("runs", "builds") else f"{row['subject'][:200]}, "


def _cohort(row: "Row") -> str:
    return f" [{row['cohort']}]" if row["cohort"] else ""


def note_lines(result: "CheckResult", count: int = MOST_PRINTED) -> list[str]:
    notes = [] if result.quiet_since else result.remarks
    if more := len(notes[count:]):
        ending = f"... and {more:,} more such notes; --format junit, and check.xml, have them"
        notes = [*notes[:count], ending]
    return [f"note: {visible(note)}" for note in notes]


def _block(row: "Row", show: str | None) -> list[str]:
    from bootlake.check.finding import place

    words = f"bootlake show {row['run_id'] or row['build_id']} {show}".rstrip()
    command = "" if show is None else f" ({words})"
    cause = row["why"] or (row["evidence"] and "unknown")
    further = {
        "changed": row["changed"],
        "step": row["step"] != row["subject"] and row["step"],
        "cause": ". ".join(filter(None, [cause, row["evidence"]])),
        "run" if row["run_id"] else "build": row["title"] + command,
        "at ": place(row),
        "url": row["url"],
        "acknowledged:": row["acknowledged"],
    }
    return [
        f"{row['finding']}{_cohort(row)}: {row['detail']}",
        *(f"    {name} {text}" for name, text in further.items() if text),
    ]
