"""What a component is. Ingest and upkeep know this interface, and no component by name."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from datetime import tzinfo
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import polars as pl

from bootlake.components.rules import Rule, markers
from bootlake.schema import Table
from bootlake.text import has_any

if TYPE_CHECKING:  # a query does not wait for the libraries that read logs
    from bootlake.wrappers.families import Family
    from bootlake.wrappers.logs import Excerpt


class Refusal(NamedTuple):
    """Why a family gave no run."""

    reason: str
    # What is `damaged` is skipped with a warning, and tried again by the next ingest.
    status: Literal["skipped", "damaged", "failed"] = "skipped"
    listed: bool = True  # whether its files get rows in `sources`
    voids_runs: bool = False  # any runs that an earlier reading has made of it are wrong


class Found(NamedTuple):
    """The runs of some families. A family is known by the `source_id` of its newest file.

    `runs` has a row for each copy of a run, in the order of its family's text:

    - `copy`: a number that this parser gives to no other;
    - `family`, and `run_id`, which is the same for all copies of a run;
    - `timed_count`, `flattened`, `tail_bytes`, `first_clock`, `year`, `year_from`, `utc_offset_s`
      and `zone_from`, as in the table `_run_copies`;
    - `has_start`: whether it shows its process starting, and so continues no other;
    - any column of the run's own row that its events do not give, such as the times of a run
      whose events have none.

    `shares` has a row for each `copy` and `source_id`, with the `record_count` and `bare_count`
    there, the `first_line` and `last_line` on which an event starts, and the `first_clock`.
    """

    runs: pl.DataFrame
    shares: pl.DataFrame
    notes: pl.DataFrame  # `family`, and a `note` on something that is amiss in it
    refusals: dict[str, Refusal]  # for each family with no run


LINES = pl.min("first_line"), pl.max("last_line"), pl.col("first_clock").first(ignore_nulls=True)


class Parser(Protocol):
    """Lines to events, in two passes, because a run's year can stand in its last line.

    For each batch of families, ingest calls `records` once or more, then `runs`, and then `events`
    for each frame of records. It keeps those frames meanwhile, on disk if they are many.
    """

    def records(self, excerpts: Sequence["Excerpt"], unfinished: Collection[int]) -> pl.DataFrame:
        """The logs whose numbers are in `unfinished` go on in the next call."""

    def runs(self, families: Sequence["Family"]) -> Found:
        """Logs of any other family, which has failed halfway, are left out."""

    def events(self, records: pl.DataFrame) -> pl.DataFrame:
        """The records that are in a run, each with its `copy`, as `Deriver.add` takes them."""


class Deriver(Protocol):
    """Events to tables. A run's events come in order, but can span several frames."""

    def add(self, events: pl.DataFrame) -> dict[Table, pl.DataFrame]:
        """The rows that are known by now, those of the events' own table among them."""

    def catch_up(self) -> dict[Table, pl.DataFrame]:
        """Rows from what it has saved up, if it likes. Little else is in memory now."""

    def finish(self) -> tuple[dict[Table, pl.DataFrame], pl.DataFrame]:
        """The remaining rows; and for each run, its id and the facts that its events give."""


class Component(ABC):
    """One kind of log. The life of one of its processes is a run."""

    name: str  # as `--skip` takes it
    rules: tuple[Rule, ...] = ()
    is_optional = True  # it can be skipped, and damage in a file merely found is no failure
    cost = 1.0  # of parsing a byte, against the API server's. It sizes tasks and batches.

    # Its tables, which it can share with others. The first column of each key is the run's id.
    runs: Table  # needs the `name_column`, `path`, `year_from`, `utc_offset_s` and `labels`
    events: Table  # needs `source_id` and the `time_column`. The others can be rebuilt from it.
    derived: tuple[Table, ...] = ()
    name_column, time_column = "run_name", "ts"
    is_local_time: pl.Expr = pl.lit(False)  # over `events`: whether a time rests on a year or zone

    # How it is recognised. A file is read if the user names it, if its path is a component's, or if
    # it holds a marker. `ingest/opening.py` gives each log in it to one component, whose parser has
    # the last word.
    more_markers: tuple[bytes, ...] = ()  # than its rules', with no quotation mark

    @cached_property
    def markers(self) -> tuple[bytes, ...]:
        return *markers(self.rules), *self.more_markers

    def recognises(self, text: bytes, names: Sequence[str]) -> bool:
        """Whether a log that starts so is its own. `names` are the log's program and path."""
        return has_any(text, self.markers)

    def split(self, text: bytes) -> tuple[bytes, bytes] | None:
        """If it writes into other programs' logs: its own lines, and the rest. None if it has none.

        Each keeps a blank line for a line of the other, or is empty.
        """
        return None

    @abstractmethod
    def owns_program(self, name: str) -> bool | None:
        """Whether a container or program of this name writes this log; None if unclear."""

    @abstractmethod
    def owns_path(self, path: str) -> bool | None:
        """The same for a file."""

    def resembles(self, name: str) -> bool:
        """Whether a user would wonder why a file of this name was skipped."""
        return False

    def reason_to_skip(self, path: str) -> str | None:
        """Why a file that was found in a folder is not to be read, even if it holds a marker."""
        return None

    def to_fetch(self, paths: Sequence[str]) -> list[str]:
        """Of a remote build's files, those to fetch for it, if the build can do without them."""
        return []

    @abstractmethod
    def parser(self, year: int | None, zone: tzinfo | None) -> Parser:
        """`year` and `zone` are the user's word for logs that do not show them."""

    @abstractmethod
    def deriver(self) -> Deriver: ...

    @abstractmethod
    def reread(self, events: pl.DataFrame) -> pl.DataFrame:
        """Stored events with today's rules applied, as `Deriver.add` takes them."""

    @property
    def is_own(self) -> pl.Expr:
        """Over `runs`: whether the run is this component's."""
        return pl.lit(True)

    @property
    def id_column(self) -> str:
        return self.runs.key[0]

    @property
    def shared_names(self) -> dict[str, str]:
        """What ingest calls the columns that name a run, whichever table they are of."""
        return {self.id_column: "run_id", self.name_column: "run_name"}

    @property
    def event_tables(self) -> tuple[Table, ...]:
        return self.events, *self.derived


# What the path of a file says of whose log it is.

_GENERIC = re.compile(r"(?:\d+|logs?|current|previous|rotated|stderr|stdout|output)(?:[.-].*)?")
_LOG_FILE = re.compile(r"\.(?:log|txt|out|INFO)\b")
# These stand beside a component, often with its name in theirs.
_HELPERS = re.compile(
    r"operator|cert-|guard|installer|pruner|recovery|backup|defrag|metrics|readyz|etcdctl|exporter"
    r"|k8s_pod_|_setup|wait-for"
)


def telling_parts(path: str) -> list[str]:
    """Its parts, up to the innermost that is more than `0.log` or `logs`. That one decides."""
    parts = path.split("/")
    while len(parts) > 1 and _GENERIC.fullmatch(parts[-1]):
        parts.pop()
    return parts


def log_name(path: str) -> str:
    """The part that decides; '' if it is named like no log, as a manifest or a snapshot is."""
    return telling_parts(path)[-1] if _LOG_FILE.search(path.rpartition("/")[2]) else ""


def is_helper(name: str) -> bool:
    return bool(_HELPERS.search(name.lower()))
