"""The components that keep only listed fields of a file, because the rest can hold secrets.

Such a file is no list of messages, and has no wrapper. It gives one log, or none.
"""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from itertools import chain
from typing import TYPE_CHECKING, Any

import polars as pl

from bootlake.components.component import Found
from bootlake.components.neighbour import Neighbour
from bootlake.errors import InputError
from bootlake.masking import masked
from bootlake.read.content import HEAD_BYTES
from bootlake.read.files import CUT_OFF
from bootlake.schema import INTEGER, LOG_LETTER, TEXT, TIME, frame_of, make_id
from bootlake.text import Decoder
from bootlake.wrappers.tidying import tidy_blocks

if TYPE_CHECKING:
    from bootlake.wrappers.families import Family
    from bootlake.wrappers.logs import Excerpt

_MAX_DOCUMENT_MIB = 128
_LONGEST_TEXT = 400
_FURTHEST = 4 << 20  # characters from one part of a document to the next
_LOGS = {
    **dict.fromkeys(("family", "run_id"), TEXT),
    **dict.fromkeys(("copy", "timed_count", "first_line", "last_line"), INTEGER),
    "started_at": TIME,
}


class FieldLog(Neighbour):
    lack: str | None = None  # why a named file gave nothing, if it can be no other's
    signs_of_logs: tuple[bytes, ...] = ()  # if only these show that such a file holds logs too

    @abstractmethod
    def could_read(self, head: str, path: str) -> bool:
        """Whether a file that starts so is worth a try."""

    @abstractmethod
    def rows(self, head: str, blocks: Iterator[bytes], family: "Family") -> list[Any]:
        """Each has the columns of `events` as attributes, less `log_id`, `seq` and `source_id`.

        `blocks` are valid UTF-8. Raises `InputError` for a file that is its own, and is damaged.
        """

    @abstractmethod
    def identity(self, rows: Sequence[Any]) -> str:
        """What all copies of the log have in common."""

    def read(self, family: "Family") -> list[Any]:
        """The rows of its newest file."""
        source, decoder = family.newest, Decoder()
        blocks = map(decoder.valid, tidy_blocks(decoder.utf_8(source.chunks())))
        first = next(blocks)
        head = first[:HEAD_BYTES].decode(errors="ignore")
        rows = self.rows(head, chain([first], blocks), family)
        if rows and source.content and source.content.cut_off:
            source.notes.append(CUT_OFF)
        return rows

    def of_logs(self, text: bytes) -> bytes:
        """What may be stored of the text in which such a file quotes a program's log."""
        return text

    def recognises(self, text: bytes, names: Sequence[str]) -> bool:
        return False

    def owns_program(self, name: str) -> bool | None:
        return None

    def parser(self, year: int | None, zone: tzinfo | None) -> "FieldParser":
        return FieldParser(self)

    def reread(self, events: pl.DataFrame) -> pl.DataFrame:
        return events


class FieldParser:
    """It gets rows, and no excerpts: only reading a file shows whether it has anything."""

    def __init__(self, component: FieldLog) -> None:
        self._component = component
        self._read: list[tuple[int, Family, Sequence[Any]]] = []
        self._count = 0
        self._logs = pl.DataFrame(schema=_LOGS)

    def add(self, family: "Family", rows: Sequence[Any]) -> None:
        self._count += 1
        self._read.append((self._count, family, rows))

    def records(self, excerpts: Sequence["Excerpt"], unfinished: Collection[int]) -> pl.DataFrame:
        read, self._read = self._read, []
        self._logs = frame_of([self._log(*each) for each in read], _LOGS)
        own = self._component.events.schema.items()
        columns = {name: kind for name, kind in own if name not in ("log_id", "seq", "source_id")}
        places = self._logs.select("copy", log_id="run_id", source_id="family", seq="timed_count")
        places = places.with_columns(seq=pl.int_ranges(1, pl.col("seq") + 1)).explode("seq")
        return frame_of([row for *_, rows in read for row in rows], columns, getattr).hstack(places)

    def _log(self, number: int, family: "Family", rows: Sequence[Any]) -> dict[str, Any]:
        """The steps or objects of two builds can be alike in all that is kept."""
        build = [family.build.labels.get(key) for key in ("job", "build")]
        identity = f"{build}\n{self._component.identity(rows)}"
        return {
            "copy": number,
            "family": family.newest.source_id,
            "run_id": make_id(LOG_LETTER, identity),
            "timed_count": len(rows),
            "first_line": rows[0].line_number,
            "last_line": rows[-1].line_number,
            "started_at": family.build.date or family.newest.file.modified_at,  # if no row has one
        }

    def runs(self, families: Sequence["Family"]) -> Found:
        ids = [family.newest.source_id for family in families]
        logs = self._logs.filter(pl.col("family").is_in(ids)).with_columns(
            component=pl.lit(self._component.name),
            ended_at="started_at",
            has_start=True,
            flattened=False,
            tail_bytes=0,
            first_clock=pl.lit(None, INTEGER),
            year=pl.col("started_at").dt.year().cast(INTEGER),
            year_from=pl.lit("log"),
            utc_offset_s=pl.lit(0, INTEGER),
            zone_from=pl.lit("log"),
        )
        self._logs = logs
        shares = logs.with_columns(source_id="family", record_count="timed_count", bare_count=0)
        return Found(logs, shares, pl.DataFrame(schema={"family": TEXT, "note": TEXT}), {})

    def events(self, records: pl.DataFrame) -> pl.DataFrame:
        return records.join(self._logs, "copy", "semi", maintain_order="left")


def whole(blocks: Iterator[bytes]) -> str:
    """A document that can only be parsed at once."""
    data = bytearray()
    for block in blocks:
        data += block
        if len(data) > _MAX_DOCUMENT_MIB << 20:
            raise InputError(f"a document in it is over the limit of {_MAX_DOCUMENT_MIB} MiB")
    return data.decode()


def harmless(text: str) -> str | None:
    """On one line, masked, and cut in the middle: an error has its cause at its end."""
    text = " ".join(text[: 20 * _LONGEST_TEXT].replace("\0", "").split())
    text = masked(text.encode(errors="replace").decode())  # JSON can hold half a character
    return (text if len(text) <= _LONGEST_TEXT else f"{text[:100]} ... {text[-295:]}") or None


def in_utc(moment: datetime) -> datetime | None:
    """As the store holds it. A time that no log can have is none."""
    if not 2000 < moment.year < 2100:
        return None
    return moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())


class Lines:
    """Finds the lines of the parts of a document, whose parser does not say. Ask in their order."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._text, self._place, self._line_number = text, 0, first_line

    def of(self, words: str) -> int:
        if (place := self._text.find(words, self._place, self._place + _FURTHEST)) >= 0:
            self._line_number += self._text.count("\n", self._place, place)
            self._place = place + 1
        return self._line_number
