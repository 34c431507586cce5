"""The full dates that a file prints anywhere. One for the day of a record shows its year."""

import re
from contextlib import suppress
from datetime import date, datetime

_DATE = re.compile(rb"20\d\d[-/][01]\d[-/][0-3]\d")
# As `date` prints it. This is slow to search for, and is sought only in a title.
_IN_WORDS = re.compile(rb"([A-Z][a-z]{2}) +(\d\d?) [\d:]{8} (?:[A-Z]{2,5} ){0,2}(20\d\d)")
# A certificate expires on the same day of a later year, and an object can be of any age.
_OF_ANOTHER_TIME = re.compile(
    rb"(?:(?i:\bto|after|until|expir\w*(?: \w+)?|deadline is)|[a-z](?:Timestamp|Time|Date))\W{1,4}$"
)
_CONTEXT_BYTES, _TITLE_BYTES = 30, 500


class PrintedDates:
    def __init__(self) -> None:
        self._texts: set[bytes] = set()
        self.dates: list[date] = []

    def read(self, text: bytes) -> None:
        for words in _IN_WORDS.findall(text, 0, _TITLE_BYTES):
            with suppress(ValueError):
                self.dates.append(datetime.strptime(b" ".join(words).decode(), "%b %d %Y").date())
        for new in set(_DATE.findall(text)) - self._texts:
            starts = (found.start() for found in re.finditer(new, text))
            if not all(
                _OF_ANOTHER_TIME.search(text, max(at - _CONTEXT_BYTES, 0), at) for at in starts
            ):
                self._texts.add(new)
                with suppress(ValueError):
                    self.dates.append(date.fromisoformat(new.decode().replace("/", "-")))
