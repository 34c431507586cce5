"""The full dates that a file prints anywhere. One for the day of a record shows its year."""

import re
from contextlib import suppress
from datetime import date

_DATE = re.compile(rb"20\d\d[-/][01]\d[-/][0-3]\d")
# A certificate expires on the same day of a later year.
_LIES_AHEAD = re.compile(rb"(?i)(?:\bto|after|until|expir\w*(?: \w+)?|deadline is)\W{1,4}$")
_CONTEXT_BYTES = 30


class PrintedDates:
    def __init__(self) -> None:
        self._texts: set[bytes] = set()
        self.dates: list[date] = []

    def read(self, text: bytes) -> None:
        for new in set(_DATE.findall(text)) - self._texts:
            starts = (found.start() for found in re.finditer(new, text))
            if not all(_LIES_AHEAD.search(text, max(at - _CONTEXT_BYTES, 0), at) for at in starts):
                self._texts.add(new)
                with suppress(ValueError):
                    self.dates.append(date.fromisoformat(new.decode().replace("/", "-")))
