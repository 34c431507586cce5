"""Take the wrappers off the files of a family, and sort the lines into logs."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import chain

from bootlake.errors import InputError
from bootlake.text import Decoder
from bootlake.wrappers import detection
from bootlake.wrappers.logs import (
    CAPNSLOG_HEADER,
    KLOG_HEADER,
    KLOG_PID,
    LAST_WORDS,
    MAX_RECORD_BYTES,
    RECORD_START,
    RECORD_TOO_LONG,
    Excerpt,
    Log,
    LogBuffer,
    Position,
    WrapperTime,
)
from bootlake.wrappers.peeling import Line, Peeler
from bootlake.wrappers.tidying import tidy, tidy_blocks
from bootlake.wrappers.wrapper import (
    NOBODY,
    Owner,
    Time,
    Wrapper,
    epoch_or_clock_us,
    epoch_us,
    to_bytes,
)

_ZONELESS_HEADER = re.compile(f"{KLOG_HEADER}|{CAPNSLOG_HEADER}".encode())
_PID = re.compile(KLOG_PID.encode())
_MINUTE = slice(len("I"), len("I0528 00:35"))  # in capnslog, the day
_LAST_WORDS = re.compile(LAST_WORDS.encode())
_RECORD = re.compile(RECORD_START)
_DATED_BYTES = 64 << 10  # of a plain file, which are searched for a date


class Unwrapper:
    """Turns one family's files into excerpts, and appends each log that it meets to `logs`."""

    def __init__(
        self,
        excerpt_bytes: int,
        logs: list[Log],
        log_numbers: Iterator[int],
        wants_program: Callable[[str], bool | None],
    ) -> None:
        self._excerpt_bytes, self._wants_program = excerpt_bytes, wants_program
        self._logs, self._log_numbers = logs, log_numbers
        self._buffers: dict[Owner, LogBuffer] = {}
        self._peelers: dict[tuple[str, bytes], Peeler] = {}  # of the whole family
        self._stack: list[Peeler] = []  # of the file that is being read, outermost first
        self._looks_inside = False  # whether the stack's lines may be wrapped in their turn
        self._decoder, self._printed = Decoder(), PrintedDates()

    @property
    def wrapper(self) -> str | None:
        """The wrappers of the file that was read last."""
        return "+".join(peeler.wrapper.name for peeler in self._stack) or None

    def read(self, file: int, chunks: Iterator[bytes], decoder: Decoder) -> Iterator[Excerpt]:
        """Read the family's next file. Small logs stay in their buffers until `finish`."""
        blocks = tidy_blocks(decoder.utf_8(chunks))
        first = next(blocks)
        self._decoder, self._stack = decoder, self._peelers_of(self._wrappers_of(first))
        if self._stack:
            yield from self._read_wrapped(file, chain([first], blocks))
        else:
            # A trace or an audit event has the year, and the search costs 2%.
            if not first.startswith(b'{"kind"') and b"(total time: " not in first:
                self._printed.read(first[:_DATED_BYTES])
            yield from self._read_plain(file, chain([first], blocks))

    def _wrappers_of(self, block: bytes) -> list[Wrapper]:
        self._looks_inside = False
        if detection.is_plain(block):
            return []
        document, bundle = detection.document_of(block), detection.bundle_of(block)
        self._looks_inside = bool(document or bundle)
        if document:
            return [document()]
        if bundle:
            return [bundle(self._wants_program)]
        block = detection.telling_part(block)
        wrappers = detection.wrappers_of(block)
        return detection.reversal(block, wrappers) + wrappers

    def finish(self) -> tuple[list[Excerpt], list[str]]:
        """The last excerpts, and what was lost or left unfinished."""
        notes = []
        for peeler in self._peelers.values():
            if unfinished := peeler.end_family():
                notes.append("the last line is cut off")
                depth = self._stack.index(peeler) if peeler in self._stack else len(self._stack)
                # The middle of a long line can be that of an audit event, which holds secrets.
                begun = [x for x in unfinished if len(x.text) < 1000 or _RECORD.match(x.text)]
                self._add_lines(self._through(depth + 1, begun))
            notes += [f"{count} {what}" for what, count in peeler.wrapper.losses.items()]
            for log in self._logs:
                log.bundle_date = log.bundle_date or peeler.wrapper.date
        excerpts = [
            excerpt
            for buffer in self._buffers.values()
            for excerpt in buffer.excerpts(self._excerpt_bytes, final=True)
        ]
        return excerpts, notes

    def _read_plain(self, file: int, blocks: Iterator[bytes]) -> Iterator[Excerpt]:
        buffer = self._buffer(NOBODY)
        buffer.end_line()
        positions = [Position(0, file, 1)]
        for block in blocks:
            buffer.add(self._decoder.valid(block), positions, [])
            positions = []
            yield from self._overflow()

    def _read_wrapped(self, file: int, blocks: Iterator[bytes]) -> Iterator[Excerpt]:
        number = 1
        for block in _whole_lines(blocks):
            if not self._add_at_once(block, file, number):
                self._printed.read(block)
                texts = enumerate(block.removesuffix(b"\n").split(b"\n"), number)
                self._add_lines(self._through(0, [Line(text, file, at) for at, text in texts]))
            number += block.count(b"\n")
            yield from self._overflow()
        for depth, peeler in enumerate(self._stack):
            self._add_lines(self._through(depth + 1, peeler.end_file()))

    def _through(self, depth: int, lines: list[Line]) -> list[Line]:
        """The lines, peeled by the stack from this depth on."""
        for peeler in self._stack[depth:]:
            lines = peeler.feed(lines)
        if self._looks_inside and lines:
            self._looks_inside, depth = False, len(self._stack)
            inner = detection.wrappers_of(b"\n".join(line.text for line in lines))
            self._stack += self._peelers_of(inner)
            return self._through(depth, lines)
        return lines

    def _overflow(self) -> Iterator[Excerpt]:
        """Excerpts from the buffers, once these hold more than one excerpt's worth together."""
        if sum(buffer.size for buffer in self._buffers.values()) > self._excerpt_bytes:
            size = max(1, self._excerpt_bytes // len(self._buffers))
            for buffer in self._buffers.values():
                yield from buffer.excerpts(size, final=False)

    def _peelers_of(self, wrappers: Sequence[Wrapper]) -> list[Peeler]:
        return [
            self._peelers.setdefault((each.name, each.signature.pattern), Peeler(each))
            for each in wrappers
        ]

    def _buffer(self, owner: Owner) -> LogBuffer:
        if owner not in self._buffers:
            log = Log(
                next(self._log_numbers), owner.program, owner.host, in_journal=bool(owner.pid)
            )
            log.printed_dates = self._printed.dates
            self._logs.append(log)
            self._buffers[owner] = LogBuffer(log)
        return self._buffers[owner]

    def _add_at_once(self, block: bytes, file: int, number: int) -> bool:
        (peeler, *inner) = self._stack
        peeled = None if inner or peeler.inside_line else peeler.wrapper.peel_all(block)
        if peeled:
            text, times = peeled
            last = block[block.rfind(b"\n", 0, -1) + 1 :].removesuffix(b"\n")
            owner = peeler.feed([Line(last, file, number)])[
                0
            ].owner  # later lines can go on from it
            self._add(owner, text, [Position(0, file, number)], times)
            self._printed.read(block if owner.program else b"")  # a journal's times can lack a year
        return bool(peeled)

    def _add_lines(self, lines: list[Line]) -> None:
        by_owner: dict[Owner, list[Line]] = {}
        for line in lines:
            by_owner.setdefault(line.owner, []).append(line)
        for owner, own in by_owner.items():
            positions, expected = [], None
            for index, line in enumerate(own):
                if (line.file, line.number) != expected:
                    positions.append(Position(index, line.file, line.number))
                expected = line.file, line.number + 1
            # Colour codes and carriage returns can hide in JSON escapes, or span two parts.
            text = tidy(b"\n".join(line.text.replace(b"\r", b"") for line in own) + b"\n")
            self._add(owner, text, positions, [line.time for line in own])
            self._printed.read(to_bytes(own[0].time))  # an export's, which has been made ISO 8601

    def _add(
        self, owner: Owner, text: bytes, positions: list[Position], times: Sequence[Time]
    ) -> None:
        buffer = self._buffer(owner)
        buffer.end_line()
        # In a container, every process has the pid 1.
        if owner.pid not in (b"", b"1") and (header := _PID.match(text)) and header[1] == owner.pid:
            buffer.log.one_process = True
        chosen: list[WrapperTime] = []
        if text.startswith(b'time="'):  # logrus' lines have their year and zone
            pass
        elif owner.program and not _RECORD.search(text) and self._wants_program(owner.program):
            stamps = enumerate(map(epoch_or_clock_us, times))  # its lines have no other time
            chosen = [WrapperTime(index, time) for index, time in stamps if time]
        elif any(times):
            chosen = list(_one_time_a_minute(buffer, text, times))
        buffer.add(self._decoder.valid(text), positions, chosen)


def _one_time_a_minute(
    buffer: LogBuffer, text: bytes, times: Sequence[Time]
) -> Iterator[WrapperTime]:
    """That is enough to give each run its year and zone. Last words have no other time."""
    for index, line in enumerate(text.split(b"\n")):
        if line[_MINUTE] == buffer.timed_minute:
            continue
        if _ZONELESS_HEADER.match(line):
            buffer.timed_minute = line[_MINUTE] if times[index] else buffer.timed_minute
            if time := epoch_us(times[index]):
                yield WrapperTime(index, time)
        elif _LAST_WORDS.match(line) and (time := epoch_or_clock_us(times[index])):
            yield WrapperTime(index, time)


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        end = block.rfind(b"\n") + 1
        if end:
            yield rest + block[:end]
            rest = b""
        rest += block[end:]
        if len(rest) > MAX_RECORD_BYTES:
            raise InputError(RECORD_TOO_LONG)
    if rest:
        yield rest + b"\n"


# The full dates that a file prints anywhere. One for the day of a record shows its year.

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
