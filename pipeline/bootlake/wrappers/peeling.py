"""Run one wrapper over lines: put them in order, peel them, and join the split ones."""

from typing import NamedTuple

from bootlake.errors import InputError
from bootlake.wrappers import ordering
from bootlake.wrappers.buffers import MAX_RECORD_BYTES, RECORD_TOO_LONG
from bootlake.wrappers.times import Time
from bootlake.wrappers.wrapper import NOBODY, Document, Owner, Peeled, Wrapper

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
        if self.wrapper.unordered and (
            self._held or ordering.is_disordered([inner for _, inner in peeled])
        ):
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
            held = [held[place] for place in ordering.order([inner for _, inner in held])]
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
    return Owner(outer.key + b"\0" + inner.key, inner.program or outer.program, inner.pid)
