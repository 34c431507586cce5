"""What a component is. Ingest and upkeep know this interface, and no component by name."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import polars as pl

from bootlake.schema import Table

if TYPE_CHECKING:  # a query does not wait for the libraries that read logs
    from bootlake.wrappers.families import Family
    from bootlake.wrappers.logs import Excerpt


class Refusal(NamedTuple):
    """Why a family gave no run."""

    reason: str
    status: Literal["skipped", "failed"] = "skipped"
    listed: bool = True  # whether its files get rows in `sources`


class Found(NamedTuple):
    """The runs of some families. A family is known by the `source_id` of its newest file.

    `runs` has a row for each copy of a run, in the order of its family's text:

    - `copy`: a number that this parser gives to no other;
    - `family`, and `run_id`, which is the same for all copies of a run;
    - `timed_count`, `flattened`, `tail_bytes`, `first_clock`, `year` and `zone_from`, as in the
      table `_copies`; `year_from` and `utc_offset_s`, as in `runs`.
    """

    runs: pl.DataFrame
    shares: pl.DataFrame  # `copy`, `source_id`, and its `record_count` and `bare_count` there
    notes: pl.DataFrame  # `family`, and a `note` on something that is amiss in it
    refusals: dict[str, Refusal]  # for each family with no run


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

    name: str  # of the program

    # Its tables. The first column of each key is the run's id.
    runs: Table  # needs `run_name`, `path`, `year_from`, `utc_offset_s` and `labels`
    events: Table  # needs `source_id` and `ts`. All the others can be rebuilt from it.
    derived: tuple[Table, ...] = ()
    parser_version: int
    is_fragment: pl.Expr = pl.lit(False)  # over `runs`: whether the run's start is missing
    is_local_time: pl.Expr = pl.lit(False)  # over `events`: whether `ts` rests on a year or zone

    # How it is recognised. A file is parsed if the user names it, if its path is the component's,
    # or if it holds a marker. Then the parser has the last word.
    markers: tuple[bytes, ...]

    @abstractmethod
    def owns_program(self, name: str) -> bool | None:
        """Whether a container or program of this name writes this log; None if unclear."""

    @abstractmethod
    def owns_path(self, path: str) -> bool | None:
        """The same for a file."""

    def resembles(self, name: str) -> bool:
        """Whether a user would wonder why a file of this name was skipped."""
        return self.name in name.lower()

    def reason_to_skip(self, path: str) -> str | None:
        """Why a file that was found in a folder is not this log, even if it holds a marker."""
        return None

    @abstractmethod
    def parser(self, year: int | None, zone: tzinfo | None) -> Parser:
        """`year` and `zone` are the user's word for logs that do not show them."""

    @abstractmethod
    def deriver(self) -> Deriver: ...

    def reread(self, events: pl.DataFrame) -> pl.DataFrame:
        """Stored events with today's rules applied, as `Deriver.add` takes them."""
        return events

    @property
    def id_column(self) -> str:
        return self.runs.key[0]

    @property
    def event_tables(self) -> tuple[Table, ...]:
        return self.events, *self.derived
