"""Options that several commands share, declared once as groups."""

import inspect
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bootlake.cli import printing
from bootlake.errors import UsageError
from bootlake.store.locking import LOCK_TIMEOUT_S, Notify

if TYPE_CHECKING:
    from bootlake.lake import Lake
    from bootlake.query.selection import Filters

Format = StrEnum("Format", ["table", "csv", "json", "markdown", "parquet", "xlsx"])
OutputFile = Annotated[
    Path | None,
    Option(
        "-o",
        "--output",
        metavar="FILE",
        readable=False,
        help="Write to a file; its extension sets the format.",
    ),
]
Run = Annotated[
    str, Argument(help="A run's id or any part of its name; or a build's id, or the start of that.")
]
By = Annotated[
    list[str] | None,
    Option(
        metavar="LABEL",
        help="What makes a cohort besides the job: a label, version or host. Repeatable. Else "
        "branch and build_type. `none` pools all runs.",
    ),
]
LockTimeout = Annotated[
    float, Option(min=0, metavar="SECONDS", help="How long to wait for another writer.")
]


@dataclass
class Place:
    store: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="The store. Else BOOTLAKE_STORE, bootlake.toml, or ./bootlake-store.",
        ),
    ] = None
    config: Annotated[
        Path | None,
        Option(metavar="FILE", help="Settings. Else BOOTLAKE_CONFIG, or ./bootlake.toml."),
    ] = None

    def show_options(self, runs: "Runs", by: list[str] | None) -> str:
        """With these, `show` finds the store and gives the same usual times."""
        from bootlake.query.selection import select

        paths = {"--store": self.store, "--config": self.config}
        words = [str(word) for pair in paths.items() if pair[1] for word in pair]
        return shlex.join([*words, *select(**runs.filters, by=by).options(is_pinned=False)])

    def lake(self, lock_timeout: float = LOCK_TIMEOUT_S, notify: Notify = printing.note) -> "Lake":
        from bootlake.lake import Lake

        return Lake(
            self.store,
            config=self.config,
            lock_timeout=lock_timeout,
            notify=notify,
            progress=printing.progress,
        )


@dataclass
class Runs:
    since: Annotated[
        str | None,
        Option(
            metavar="DATE",
            help="Show only runs that started then or later: 2026-05-28, '2026-05-28 06:00', 7d. "
            "It never changes what they are compared with.",
        ),
    ] = None
    until: Annotated[
        str | None,
        Option(
            metavar="DATE", help="Runs that started before then. A day alone includes that day."
        ),
    ] = None
    where: Annotated[
        list[str] | None,
        Option(
            metavar="K=V",
            help="Runs with this label, version or host; K!=V for all the others. "
            "`*` in V stands for any text. Repeatable.",
        ),
    ] = None
    recent: Annotated[
        str, Option(metavar="SPAN", help="The span, up to --until or now, that is recent.")
    ] = "24h"
    baseline_days: Annotated[
        int | None,
        Option(
            metavar="N",
            help="The days with runs, before that, to compare with. Else 14, and 60 for `slower`.",
        ),
    ] = None

    @property
    def filters(self) -> "Filters":
        where: dict[str, list[str]] = {}
        for key, value in (pair(text, "--where") for text in self.where or ()):
            where.setdefault(key, []).append(value)
        return {
            "since": self.since,
            "until": self.until,
            "where": where,
            "recent": self.recent,
            "baseline_days": self.baseline_days,
        }


@dataclass
class Rows:
    format: Annotated[
        Format | None, Option(help="How to write the rows. The default is a table.")
    ] = None
    output: OutputFile = None


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter as options of the command."""
    own = inspect.signature(command).parameters.values()
    groups = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]

    @wraps(command)
    def with_groups(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in members[name]})  # type: ignore[operator]
        try:
            command(**given)
        finally:
            printing.end_progress()

    flat = [p for p in own if p.name not in groups] + [
        p for each in members.values() for p in each.values()
    ]
    with_groups.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    with_groups.__annotations__ = {p.name: p.annotation for p in flat}
    return with_groups


def pair(text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key.strip() or not equals:
        raise UsageError(f"{option} takes NAME=VALUE, and '{text}' is not that")
    return key.strip(), value


def size(text: str) -> int:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", text.upper())):
        raise UsageError(f"'{text}' is not a size", "write it like 64GiB or 500MiB")
    number, unit = found.groups()
    return int(float(number) * 1024 ** ["", "K", "M", "G", "T"].index(unit))
