"""Any other text that stands before every line: an indent, line numbers, `apiserver | `."""

import re

from bootlake.wrappers.logs import RECORD_START
from bootlake.wrappers.wrapper import Peeled, Wrapper

_COUNTER = re.compile(rb"(?<![\w-])\d[-\d:.,TZ+]*")  # a line number or a time, not part of a name


class Margin(Wrapper):
    name = "margin"

    def __init__(self, signature: re.Pattern[bytes]) -> None:
        super().__init__()
        self.signature = signature

    def peel(self, line: bytes) -> Peeled | None:
        found = self.signature.match(line)
        return found and Peeled(line[found.end() :])


def learn(lines: list[bytes]) -> Margin | None:
    """The margin of `lines`, if every record among them has the same one, its numbers aside."""
    headers = [list(re.finditer(RECORD_START, line)) for line in lines]
    margins = [found[0].string[: found[0].start()] for found in headers if len(found) == 1]
    # A quotation mark means CSV or JSON, in which the rest of the line is escaped.
    if len(margins) < 2 or not all(margins) or b'"' in margins[0] or margins[0].endswith(b","):
        return None
    fixed = [re.escape(part) for part in _COUNTER.split(margins[0].lstrip(b" "))]
    indent = b" *" if margins[0].strip() else margins[0]
    signature = re.compile(indent + _COUNTER.pattern.join(fixed))
    return Margin(signature) if all(map(signature.fullmatch, margins)) else None
