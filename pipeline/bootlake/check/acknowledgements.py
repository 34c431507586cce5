"""Which findings `bootlake.toml` has acknowledged."""

from collections.abc import Iterable
from datetime import date

from bootlake.config import Acknowledgement
from bootlake.query.selection import fits
from bootlake.schema import Row


def acknowledged(row: Row, known: Iterable[Acknowledgement], day: date) -> Row:
    """The finding's row, with the reason or, if that has run out by `day`, with a word on it."""
    fitting = [
        each
        for each in known
        if each.finding == row["finding"]
        and fits(row["subject"], each.subject)
        and fits(row["job"] or "", each.job)
    ]
    for each in fitting:
        if each.until is None or day <= each.until:
            return row | {"acknowledged": each.reason}
    ended = [f"; it was acknowledged until {each.until}" for each in fitting]
    return row | {"acknowledged": None, "detail": row["detail"] + max(ended, default="")}
