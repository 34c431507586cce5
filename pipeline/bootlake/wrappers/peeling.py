"""Run one wrapper over lines: put them in order, peel them, and join the split ones."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from bootlake.errors import InputError
from bootlake.wrappers.logs import MAX_RECORD_BYTES, RECORD_TOO_LONG
from bootlake.wrappers.wrapper import (
    NOBODY,
    Document,
    Entry,
    Owner,
    Peeled,
    Time,
    Wrapper,
    sort_key,
)

_MAX_HELD_BYTES = 128 << 20


class Line(NamedTuple):
    text: bytes
    file: int
    number: int
    owner: Owner = NOBODY
    time: Time = None


class Peeler:
    """One wrapper at work on one family. Its state lasts from file to file."""

    def __init__(self, wrapper: Wrapper) -> None:
        self.wrapper = wrapper
        self._last_owners: dict[Owner, Owner] = {}  # within each owner of the wrappers outside
        self._open: dict[tuple[Owner, bytes], tuple[Line, bytearray]] = {}
        self._held: list[tuple[Line, Peeled | None]] = []
        self._held_bytes = 0
        self._started = False

    @property
    def inside_line(self) -> bool:
        return bool(self._open)

    def feed(self, lines: list[Line]) -> list[Line]:
        if isinstance(self.wrapper, Document):
            self._hold([(line, None) for line in lines])
            return []
        peel = self.wrapper.peel
        peeled = [(line, peel(line.text)) for line in lines]
        if self.wrapper.unordered and (self._held or is_disordered([inner for _, inner in peeled])):
            if not self._started:
                self._hold(peeled)
                return []
            self.wrapper.lose("stretches of lines are out of order, too far in to be sorted")
        self._started |= bool(lines)
        return self._joined(peeled)

    def end_file(self) -> list[Line]:
        held, self._held, self._held_bytes, self._started = self._held, [], 0, False
        if held and isinstance(self.wrapper, Document):
            first, text = held[0][0], b"\n".join(line.text for line, _ in held)
            entries = self.wrapper.entries(text)
            held = [(first._replace(number=number), inner) for number, inner in entries if inner]
        if self.wrapper.unordered:
            held = [held[place] for place in order([inner for _, inner in held])]
        return self._joined(held)

    def _hold(self, peeled: list[tuple[Line, Peeled | None]]) -> None:
        self._held += peeled
        self._held_bytes += sum(len(line.text) for line, _ in peeled)
        if self._held_bytes > _MAX_HELD_BYTES:
            raise InputError("over the limit of 128 MiB for sorting an export; split it by time")

    def end_family(self) -> list[Line]:
        """The lines whose last part never came."""
        unfinished, self._open = self._open.values(), {}
        return [line._replace(text=bytes(text)) for line, text in unfinished]

    def _joined(self, peeled: list[tuple[Line, Peeled | None]]) -> list[Line]:
        out, last_owners = [], self._last_owners
        for line, inner in peeled:  # a title above the first line is of that line's log
            if inner and inner.owner:
                last_owners.setdefault(line.owner, inner.owner)
        for (text, file, number, owner, time), inner in peeled:
            if inner and inner.owner:
                last_owners[owner] = inner.owner
            if own := last_owners.get(owner):
                owner = _within(owner, own) if owner.key else own
            if inner is None:
                out.append(Line(text, file, number, owner, time))
                continue
            if inner.text is None:
                continue
            line = Line(inner.text, file, number, owner, inner.time or time)
            if inner.partial or (self._open and (owner, inner.stream) in self._open):
                first, whole = self._open.setdefault((owner, inner.stream), (line, bytearray()))
                whole += inner.text
                if len(whole) > MAX_RECORD_BYTES:
                    raise InputError(RECORD_TOO_LONG)
                if inner.partial:
                    continue
                del self._open[owner, inner.stream]
                line = first._replace(text=bytes(whole))
            if b"\n" in line.text:
                out += [line._replace(text=part) for part in line.text.split(b"\n")]
            else:
                out.append(line)
        return out


def _within(outer: Owner, inner: Owner) -> Owner:
    return inner._replace(key=outer.key + b"\0" + inner.key, program=inner.program or outer.program)


# The times that wrappers put beside lines, and the order in which those were logged.

_JITTER_US = 2_000_000  # a step back in time that is no sign of disorder
_CLOCK = re.compile(rb'[IWEF]([01]\d{3} \d\d:\d\d:\d\d\.\d{6}) |\{"ts":(\d{10,13}[.\d]*)')
_TRACE = re.compile(rb"Trace\[\d+\]:")
_EDGE_BYTES = 2048


class NewestFirst(Document):
    """A file whose lines are in reverse, as `logcli` and `journalctl -r` print them."""

    name = "newest-first"
    signature = _CLOCK

    def __init__(self, outermost: Wrapper | None) -> None:
        """A line that lacks the `outermost` wrapper stays below the line that it continues."""
        super().__init__()
        self._outermost = outermost

    def entries(self, text: bytes) -> Iterator[Entry]:
        lines = text.split(b"\n")
        starts = [
            place
            for place, line in enumerate(lines)
            if not place or not self._outermost or self._outermost.peel(line)
        ]
        for start, end in reversed(list(pairwise([*starts, len(lines)]))):
            yield from (Entry(place + 1, Peeled(lines[place])) for place in range(start, end))


def is_newest_first(block: bytes) -> bool:
    """By the records' own clocks. A look at both ends clears nearly every file."""
    head, tail = _CLOCK.search(block), _CLOCK.search(block, max(len(block) - _EDGE_BYTES, 0))
    if not head or (tail and head.groups(b"") < tail.groups(b"")):
        return False
    steps = _text_steps(block.split(b"\n"))
    return steps.count(-1) > 1 and _is_backwards(steps)


def is_disordered(entries: list[Peeled | None]) -> bool:
    steps = _time_steps(entries)
    return _is_backwards(steps) or min(steps, default=0) < -_JITTER_US


def order(entries: list[Peeled | None]) -> list[int]:
    """The entries' places, as they are to be read. Reversing is exact, so it is tried first."""
    places = list(range(len(entries)))
    if _is_backwards(_time_steps(entries)):
        places.reverse()
    times = [(entry and sort_key(entry.time)) or 0 for entry in entries]
    if is_shuffled := is_disordered([entries[place] for place in places]):
        places.sort(key=times.__getitem__)

    # An export orders the lines of one instant as it likes, so their own text must say.
    texts = [(entry and entry.text) or b"" for entry in entries]
    ties = [list(tie) for _, tie in groupby(places, times.__getitem__)]
    if _is_backwards([step for tie in ties for step in _text_steps([texts[at] for at in tie])]):
        ties = [tie[::-1] for tie in ties]
    if is_shuffled:
        ties = [_by_text(tie, texts) for tie in ties]
    return [place for tie in ties for place in tie]


def _is_backwards(steps: list[int]) -> bool:
    return sum(step < 0 for step in steps) > 2 * sum(step > 0 for step in steps)


def _time_steps(entries: list[Peeled | None]) -> list[int]:
    """The change of time from each entry to the next one of its owner."""
    times: dict[Owner | None, list[int]] = {}
    for entry in entries:
        if entry and (time := sort_key(entry.time)):
            times.setdefault(entry.owner, []).append(time)
    return [after - before for own in times.values() for before, after in pairwise(own)]


def _text_steps(lines: list[bytes]) -> list[int]:
    """1 wherever the lines' own text shows a step forward, and -1 for a step back."""
    clocks = [found.groups(b"") for found in map(_CLOCK.search, lines) if found]
    steps = [(after > before) - (after < before) for before, after in pairwise(clocks)]
    traces = [(found[0], _rank(line)) for line in lines if (found := _TRACE.search(line))]
    return steps + [
        (after > before) - (after < before)
        for (trace, before), (same, after) in pairwise(traces)
        if trace == same
    ]


def _rank(line: bytes) -> int:
    """A record's first line comes before the others, and the end of a trace last."""
    return 0 if _CLOCK.search(line) else 2 if b"] END" in line else 1


def _by_text(tie: list[int], texts: list[bytes]) -> list[int]:
    """By their clocks. A line with none goes with its trace, or else with the line before."""
    clocks = {at: found.groups(b"") for at in tie if (found := _CLOCK.match(texts[at]))}
    traces = {at: found[0] for at in tie if (found := _TRACE.search(texts[at]))}
    clock_of_trace = {traces[at]: clock for at, clock in clocks.items() if at in traces}
    keys, clock = {}, tuple[bytes, ...]()
    for at in tie:
        clock = clocks.get(at) or (clock_of_trace.get(traces[at], ()) if at in traces else clock)
        keys[at] = clock, _rank(texts[at])
    return sorted(tie, key=keys.__getitem__)
