"""A bundle is a file that holds many programs' logs, in sections."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from bootlake.wrappers.wrapper import Owner, Peeled, Wrapper

DROPPED = Peeled(None)


class Bundle(Wrapper):
    """Keeps the sections of the wanted programs. Its signature is sought in the file's start."""

    heading: re.Pattern[bytes]  # ends a section; its group `program`, if it matches, opens one
    date_pattern: re.Pattern[bytes]  # year, month and day, in the lines that are not kept

    def __init__(self, wants_program: Callable[[str], bool | None]) -> None:
        super().__init__()
        self._wants_program = wants_program
        self._owner: Owner | None = None
        self._section_count = 0

    def peel(self, line: bytes) -> Peeled | None:
        if heading := self.heading.search(line):
            last = Peeled(line[: heading.start()], owner=self._owner)  # it had no line end
            program = (heading["program"] or b"").decode(errors="replace")
            self._section_count += 1
            owner = Owner(b"%d" % self._section_count, program)
            self._owner = owner if self._wants_program(program) else None
            return last if last.text and last.owner else DROPPED
        if self._owner:
            return Peeled(line, owner=self._owner)
        if found := self.date_pattern.search(line):
            with suppress(ValueError):
                date = datetime(int(found[1]), int(found[2]), int(found[3]))
                self.date = max(date, self.date or date)
        return DROPPED
