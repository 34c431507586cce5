"""The parameters of a query."""

import math
import re
from typing import NamedTuple

from bootlake.errors import UsageError

UNDECLARED = "ANY"
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Parameter(NamedTuple):
    name: str
    type: str = UNDECLARED  # a DuckDB type, LABEL, or choices: `a|b`
    default: str | None = None
    meaning: str = ""

    @property
    def sql_type(self) -> str:
        return "VARCHAR" if self.type == "LABEL" or "|" in self.type else self.type

    def value(self, given: object) -> object:
        """What the user has given, as a value of this parameter's type."""
        kind, text = self.type.upper(), str(given)
        if "|" in self.type and given not in self.type.split("|"):
            choices = self.type.replace("|", ", ")
            raise UsageError(
                f"parameter '{self.name}' cannot be '{text}'", f"it is one of {choices}"
            )
        try:
            if kind in ("INTEGER", "BIGINT", "INT"):
                return int(text)
            if kind in ("DOUBLE", "FLOAT"):
                return _finite(float(text))
            if kind == "BOOLEAN":
                return _TRUTHS[text.lower()]
        except (ValueError, KeyError):
            raise UsageError(
                f"parameter '{self.name}' must be {kind}, and '{text}' is not"
            ) from None
        return _guessed(given) if self.type == UNDECLARED else given


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise ValueError(f"{number} is not finite")
    return number


def _guessed(value: object) -> object:
    """An undeclared parameter is a number if it is written as one."""
    if isinstance(value, str) and re.fullmatch(r"-?(?:0|[1-9]\d{0,17})(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    return value
