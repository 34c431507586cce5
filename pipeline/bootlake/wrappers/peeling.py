"""Run one wrapper over lines: put them in order, peel them, and join the split ones."""

from itertools import pairwise
from typing import NamedTuple

from bootlake.errors import InputError
from bootlake.wrappers.buffers import MAX_RECORD_BYTES, RECORD_TOO_LONG
from bootlake.wrappers.wrapper import NOBODY, Owner, Peeled, Time, Wrapper, epoch_us

_MAX_SORTED_BYTES = 128 << 20
_JITTER_US = 2_000_000  # a step back in time that is no sign of disorder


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
        self._owner: Owner | None = None
        self._open: dict[tuple[Owner, bytes], tuple[Line, bytearray]] = {}
        self._held: list[tuple[Line, Peeled | None]] = []
        self._held_bytes = 0
        self._started = False

    @property
    def inside_line(self) -> bool:
        return bool(self._open)

    def feed(self, lines: list[Line]) -> list[Line]:
        peel = self.wrapper.peel
        peeled = [(line, peel(line.text)) for line in lines]
        if self.wrapper.unordered and (self._held or _disorder(peeled)):
            if self._started:
                self.wrapper.lose("stretches of lines are out of order, too far in to be sorted")
            else:
                self._held += peeled
                self._held_bytes += sum(len(line.text) for line in lines)
                if self._held_bytes > _MAX_SORTED_BYTES:
                    raise InputError("out of order, and over the limit of 128 MiB for sorting")
                return []
        self._started |= bool(lines)
        return self._joined(peeled)

    def end_file(self) -> list[Line]:
        held, self._held, self._held_bytes, self._started = self._held, [], 0, False
        return self._joined(_in_order(held))

    def end_family(self) -> list[Line]:
        """The lines whose last part never came."""
        unfinished, self._open = self._open.values(), {}
        return [line._replace(text=bytes(text)) for line, text in unfinished]

    def _joined(self, peeled: list[tuple[Line, Peeled | None]]) -> list[Line]:
        out = []
        for (text, file, number, owner, time), inner in peeled:
            if inner and inner.owner:
                self._owner = inner.owner
            if own := self._owner:
                owner = own._replace(key=owner.key + b"\0" + own.key) if owner.key else own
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


def _steps(peeled: list[tuple[Line, Peeled | None]]) -> list[int]:
    """The change of time from each line to the next one of its owner."""
    times: dict[Owner | None, list[int]] = {}
    for _, inner in peeled:
        if inner and (time := epoch_us(inner.time)):
            times.setdefault(inner.owner, []).append(time)
    return [after - before for own in times.values() for before, after in pairwise(own)]


def _newest_first(steps: list[int]) -> bool:
    return sum(step < 0 for step in steps) > 2 * sum(step > 0 for step in steps)


def _disorder(peeled: list[tuple[Line, Peeled | None]]) -> bool:
    steps = _steps(peeled)
    return _newest_first(steps) or min(steps, default=0) < -_JITTER_US


def _in_order(peeled: list[tuple[Line, Peeled | None]]) -> list[tuple[Line, Peeled | None]]:
    """Reversing is exact, even among lines of one instant, so it is tried before sorting."""
    if _newest_first(_steps(peeled)):
        peeled.reverse()
    if _disorder(peeled):
        peeled.sort(key=lambda pair: (pair[1] and epoch_us(pair[1].time)) or 0)
    return peeled
