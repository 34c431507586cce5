"""SQL files and their headers: the canned queries, the views, and a user's own."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from json import detect_encoding
from pathlib import Path
from typing import NamedTuple

from bootlake.errors import UsageError, cause, did_you_mean

ROOT = Path(str(files("bootlake.queries")))
_PARAMETER = re.compile(r"param (\w+) (\S+?)(?: *= *('[^']*'|.*?))?(?:: +(.*))?")
# Strings, quoted names and comments come first, so that a `$name` inside one stays as it is.
_TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\$(\w*)\$.*?\$\1\$|\$([A-Za-z_]\w*)""", re.S
)
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Parameter(NamedTuple):
    name: str
    type: str  # a DuckDB type, LABEL, or choices: `a|b`
    default: str | None
    meaning: str

    @property
    def sql_type(self) -> str:
        return "VARCHAR" if self.type == "LABEL" or "|" in self.type else self.type

    def value(self, given: object) -> object:
        kind = self.type.upper()
        if "|" in self.type and given not in self.type.split("|"):
            choices = self.type.replace("|", ", ")
            raise UsageError(
                f"parameter '{self.name}' cannot be '{given}'", f"it is one of {choices}"
            )
        try:
            if kind in ("INTEGER", "BIGINT", "INT"):
                return int(str(given))
            if kind in ("DOUBLE", "FLOAT"):
                return number if math.isfinite(number := float(str(given))) else int("")
            return _TRUTHS[str(given).lower()] if kind == "BOOLEAN" else given
        except (ValueError, KeyError):
            raise UsageError(
                f"parameter '{self.name}' must be {kind}, and '{given}' is not"
            ) from None


@dataclass
class Query:
    name: str
    text: str
    question: str = ""
    row: str = ""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    cached: bool = False  # a view that is worth computing once for several uses
    is_ours: bool = False

    @property
    def sql(self) -> str:
        """The text, with each `$name` reading a variable: DuckDB binds none inside `query()`."""
        return _TOKEN.sub(lambda t: f"getvariable('param_{t[2]}')" if t[2] else t[0], self.text)

    @property
    def reads(self) -> list[str]:
        return re.findall(r"(?:FROM|JOIN) (\w+)", self.text)

    def values(self, given: Mapping[str, object]) -> dict[Parameter, object]:
        for name in given:
            if name not in self.parameters:
                known = ", ".join(self.parameters)
                help = f"{did_you_mean(name, self.parameters)}its parameters are: {known or 'none'}"
                raise UsageError(f"query '{self.name}' has no parameter '{name}'", help)
        values = {}
        for name, parameter in self.parameters.items():
            if (value := given.get(name, parameter.default)) is None:
                raise UsageError(
                    f"query '{self.name}' needs a value for '{name}'", f"add -p {name}=VALUE"
                )
            values[parameter] = parameter.value(value)
        return values


def parse(name: str, text: str) -> Query:
    """A header is optional. A `$name` that it does not declare is a required text parameter."""
    query = Query(name, text)
    header = re.match(r"\s*((?:--.*\n)*)", text)
    for line in re.sub(r"\s*\n--   +", " ", header[1] if header else "").splitlines():
        line = line.removeprefix("--").strip()
        key, _, value = line.partition(": ")
        if declared := _PARAMETER.fullmatch(line):
            default = declared[3] and declared[3].removeprefix("'").removesuffix("'")
            if not re.fullmatch(r"\w+(?:\[\])?|.*\|.*", declared[2]):
                raise UsageError(f"query '{name}': '{declared[2]}' is not a parameter's type")
            query.parameters[declared[1]] = Parameter(
                declared[1], declared[2], default, declared[4] or ""
            )
        elif key in ("question", "row"):
            setattr(query, key, value)
        elif key.startswith("column "):
            query.columns[key.removeprefix("column ")] = value
        elif key == "caveat":
            query.caveats.append(value)
        query.cached |= key == "cached"
    for token in _TOKEN.finditer(text):
        if token[2]:
            query.parameters.setdefault(token[2], Parameter(token[2], "ANY", None, ""))
    return query


def read(path: Path) -> Query:
    try:
        data = path.read_bytes()
        text = data.decode(detect_encoding(data))
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {cause(error)}") from error
    return parse(path.stem, text.replace("\r\n", "\n"))


@cache
def shipped(folder: str = "") -> dict[str, Query]:
    """Our own SQL: the canned queries, or those in one of the folders beside them."""
    found = {path.stem: read(path) for path in sorted((ROOT / folder).glob("*.sql"))}
    for query in found.values():
        query.is_ours = True
    return found


def catalogue(folders: Iterable[Path]) -> dict[str, Query]:
    found = dict(shipped())
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"the query folder {folder} does not exist")
        for path in sorted(folder.glob("[!.]*.sql")):
            if path.stem in found or path.stem == "check":
                raise UsageError(f"{path} has the name of another query", "rename the file")
            found[path.stem] = read(path)
    return found


def find(name: str, folders: Iterable[Path]) -> Query:
    if name.endswith(".sql"):
        return read(Path(name))
    known = catalogue(folders)
    if name not in known:
        help = f"{did_you_mean(name, known)}`bootlake queries` lists them all"
        raise UsageError(f"no query is named '{name}'", help)
    return known[name]
