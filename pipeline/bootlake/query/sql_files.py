"""An SQL file, and what its header declares."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bootlake.errors import UsageError, cause, did_you_mean
from bootlake.query.parameters import Parameter
from bootlake.text import decoded

_HEADER = re.compile(r"\s*((?:--.*\n)*)")
_PARAMETER = re.compile(
    r"param (?P<name>\w+) (?P<type>\S+?)(?: *= *(?P<default>'[^']*'|.*?))?(?:: +(?P<meaning>.*))?"
)
# Strings, quoted names and comments come first, so that a `$name` inside one stays as it is.
_TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\$(\w*)\$.*?\$\1\$|\$(?P<parameter>[A-Za-z_]\w*)""", re.S
)


@dataclass
class Query:
    name: str
    text: str
    question: str = ""
    row: str = ""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    limit: str = ""  # the parameter that cuts its rows short
    # In `queries/model/`: `baseline` or `history`, if it reads their events too. In a query:
    # `recent first`, if that is the order of its rows.
    reads: str = ""
    is_ours: bool = False

    @property
    def sql(self) -> str:
        """The text, with each `$name` reading a variable: DuckDB binds none inside `query()`."""

        def replacement(token: re.Match[str]) -> str:
            name = token["parameter"]
            return f"getvariable('param_{name}')" if name else token[0]

        return _TOKEN.sub(replacement, self.text)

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

    def most_rows(self, given: Mapping[str, object]) -> object:
        return self.values(given)[self.parameters[self.limit]]


def parse(name: str, text: str) -> Query:
    """A header is optional. A `$name` that it does not declare is a required text parameter."""
    query = Query(name, text)
    header = _HEADER.match(text)
    for line in re.sub(r"\s*\n--   +", " ", header[1] if header else "").splitlines():
        line = line.removeprefix("--").strip()
        key, _, value = line.partition(": ")
        if declared := _PARAMETER.fullmatch(line):
            query.parameters[declared["name"]] = _parameter(name, declared)
        elif key in ("question", "row", "limit", "reads"):
            setattr(query, key, value)
        elif key.startswith("column "):
            query.columns[key.removeprefix("column ")] = value
        elif key == "caveat":
            query.caveats.append(value)
    for token in _TOKEN.finditer(text):
        if used := token["parameter"]:
            query.parameters.setdefault(used, Parameter(used))
    return query


def _parameter(query_name: str, declared: re.Match[str]) -> Parameter:
    name, kind, default, meaning = declared.groups()
    if not re.fullmatch(r"\w+(?:\[\])?|.*\|.*", kind):
        raise UsageError(f"query '{query_name}': '{kind}' is not a parameter's type")
    unquoted = default and default.removeprefix("'").removesuffix("'")
    return Parameter(name, kind, unquoted, meaning or "")


def read(path: Path) -> Query:
    try:
        text = decoded(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {cause(error)}") from error
    return parse(path.stem, text.replace("\r\n", "\n"))
