"""Two runs or builds side by side, as `diff` prints them."""

import polars as pl

from bootlake.schema import Row
from bootlake.terminal import visible

_HEADINGS = {
    "phase": "Phases, in seconds",
    "path": "What took another time on the critical path, in seconds",
    "milestone": "Other milestones, in seconds from the start",
    "add-on": "Add-ons that only one has, in seconds from the start",
    "label": "Labels that differ",
    "flag": "Flags that differ",
    "message": "Warnings and errors that differ, by count",
}
_SECTION_OF = {"name": "", "fact": "", "version": "", "total": "phase"}
_WIDTH, _ROWS_SHOWN = 24, 30


def diff_text(rows: pl.DataFrame) -> str:
    sections = rows.with_columns(section=pl.col("what").replace(_SECTION_OF))
    lines = []
    for row in sections.filter(section="").iter_rows(named=True):
        lines += _values(row)
    for name, heading in _HEADINGS.items():
        section = sections.filter(section=name)
        if section.is_empty():
            continue
        is_text = name in ("label", "flag")
        lines += ["", heading, *([] if is_text else [f"{'A':>9}{'B':>9}{'change':>9}"])]
        for row in section.head(_ROWS_SHOWN).iter_rows(named=True):
            lines += _values(row) if is_text else [_numbers(row)]
        if section.height > _ROWS_SHOWN:
            lines.append(f"... and {section.height - _ROWS_SHOWN} more: --format csv lists them")
    return "".join(visible(line) + "\n" for line in lines)


def _values(row: Row) -> list[str]:
    name, a, b = row["subject"], *("-" if row[side] is None else row[side] for side in "ab")
    if max(len(name), len(a)) < _WIDTH:
        return [f"{name:<{_WIDTH}}A {a:<{_WIDTH}}B {b}"]
    return [f"{name:<{_WIDTH - 1}} A {a}", f"{'':<{max(_WIDTH - 1, len(name))}} B {b}"]


def _numbers(row: Row) -> str:
    a, b = (
        row[side] or ("-" if row[f"{side}_s"] is None else f"{row[f'{side}_s']:.2f}")
        for side in "ab"
    )
    change = "" if row["change_s"] is None else f"{row['change_s']:+.2f}"
    subject = "in all" if row["what"] == "total" else row["subject"]
    return f"{a:>9}{b:>9}{change:>9}  {subject[:200]}{'...' if len(subject) > 200 else ''}"
