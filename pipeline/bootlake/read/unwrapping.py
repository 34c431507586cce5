"""Detect the wrappers of each file of a stream, and sort the unwrapped lines into logs."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from bootlake.errors import InputError
from bootlake.klog import HEADER_BYTES, Log, Mark, Piece, Stamp
from bootlake.read import names
from bootlake.read.decoding import Decoder, tidy
from bootlake.read.lanes import MAX_RECORD_BYTES, RECORD_TOO_LONG, Lane
from bootlake.read.layers import Layer, Line
from bootlake.read.wrappers import BUNDLES, LINE_WRAPPERS, margin
from bootlake.read.wrappers.base import RECORD, Origin, Time, Wrapper, epoch_us

_RECORD = re.compile(RECORD)
_RECORD_LINE = re.compile(rb"\n(?:%b|Trace\[)" % RECORD)
_PID = re.compile(HEADER_BYTES.pattern + rb" *(\d+) ")
_ALL_IN_ONE = re.compile(r"k3s|kubelite")
_SAMPLE_LINES = 8
_NOBODY = Origin()


class Unwrapper:
    """Turns the blocks of one stream's files into pieces of logs."""

    def __init__(self, piece_bytes: int) -> None:
        self._piece_bytes = piece_bytes
        self._lanes: dict[Origin, Lane] = {}
        self._layers: dict[str, Layer] = {}
        self._stack: list[Layer] = []
        self._decoder = Decoder()

    @property
    def wrapper(self) -> str | None:
        """The wrappers of the file that was read last."""
        return "+".join(layer.wrapper.name for layer in self._stack) or None

    def read(self, member: int, chunks: Iterator[bytes], decoder: Decoder) -> Iterator[Piece]:
        self._decoder, self._stack = decoder, []
        blocks = decoder.blocks(chunks)
        first = next(blocks)
        if _is_plain(first):
            steps = self._add_plain(member, chain([first], blocks))
        else:
            steps = self._add_wrapped(member, first, blocks)
        for _ in steps:
            if sum(lane.size for lane in self._lanes.values()) > self._piece_bytes:
                size = max(1, self._piece_bytes // len(self._lanes))
                for lane in self._lanes.values():
                    yield from lane.pieces(size, final=False)

    def finish(self) -> tuple[list[Piece], list[str]]:
        """The last pieces, and what was lost or left unfinished."""
        notes = []
        for layer in self._layers.values():
            if unfinished := layer.end_stream():
                notes.append("the last line is cut off")
                inner = self._stack[self._stack.index(layer) + 1 :] if layer in self._stack else []
                self._add_lines(_through(inner, unfinished))
            notes += [f"{count} {what}" for what, count in layer.wrapper.losses.items()]
            for lane in self._lanes.values():
                lane.log.near = lane.log.near or layer.wrapper.near
        lanes = self._lanes.values()
        return [p for lane in lanes for p in lane.pieces(self._piece_bytes, final=True)], notes

    def _add_plain(self, member: int, blocks: Iterator[bytes]) -> Iterator[None]:
        lane = self._lane(_NOBODY)
        lane.end_line()
        marks = [Mark(0, member, 1)]
        for block in blocks:
            lane.add(self._decoder.valid(block), marks, [])
            marks = []
            yield

    def _add_wrapped(self, member: int, first: bytes, blocks: Iterator[bytes]) -> Iterator[None]:
        bundle = next((kind for kind in BUNDLES if kind.signature.search(first)), None)
        self._stack = [self._layer(bundle())] if bundle else self._detect(first)
        if not self._stack:
            yield from self._add_plain(member, chain([first], blocks))
            return
        number, undetected = 1, bool(bundle)
        for block in _whole_lines(chain([first], blocks)):
            if not self._add_at_once(block, member, number):
                texts = block.removesuffix(b"\n").split(b"\n")
                lines = [Line(t, member, n, _NOBODY, None) for n, t in enumerate(texts, number)]
                lines = _through(self._stack, lines)
                if undetected and lines:  # a bundle's sections can be wrapped in their turn
                    inner = self._detect(b"\n".join(line.text for line in lines))
                    self._stack, lines, undetected = (
                        self._stack + inner,
                        _through(inner, lines),
                        False,
                    )
                self._add_lines(lines)
            number += block.count(b"\n")
            yield
        for depth, layer in enumerate(self._stack, 1):
            self._add_lines(_through(self._stack[depth:], layer.end_file()))

    def _detect(self, text: bytes) -> list[Layer]:
        """Wrappers can be stacked, so a sample is peeled until no signature is left in it."""
        sample, found = _sample(text), list[Wrapper]()
        while not all(map(_RECORD.match, sample)):
            joined = b"\n".join(sample)
            kinds = (kind for kind in LINE_WRAPPERS if kind not in map(type, found))
            kind = next((kind for kind in kinds if kind.signature.search(joined)), None)
            if kind is None:
                found += filter(None, [margin.learn(sample)])
                break
            found.append(kind())
            trial = Layer(kind())
            lines = trial.feed([Line(line, 0, 0, _NOBODY, None) for line in sample])
            sample = [line.text for line in lines + trial.end_file() + trial.end_stream()]
        return [self._layer(wrapper) for wrapper in found]

    def _layer(self, wrapper: Wrapper) -> Layer:
        return self._layers.setdefault(wrapper.name, Layer(wrapper))

    def _lane(self, origin: Origin) -> Lane:
        if origin not in self._lanes:
            log = Log(is_apiserver=names.is_apiserver(origin.program) if origin.program else None)
            log.one_process = bool(origin.pid and _ALL_IN_ONE.search(origin.program))
            self._lanes[origin] = Lane(log)
        return self._lanes[origin]

    def _add_at_once(self, block: bytes, member: int, number: int) -> bool:
        (layer, *inner) = self._stack
        peeled = None if inner or layer.inside_line else layer.wrapper.peel_all(block)
        if peeled:
            text, times = peeled
            self._add(_NOBODY, text, [Mark(0, member, number)], times)
        return bool(peeled)

    def _add_lines(self, lines: list[Line]) -> None:
        by_origin: dict[Origin, list[Line]] = {}
        for line in lines:
            by_origin.setdefault(line.origin, []).append(line)
        for origin, own in by_origin.items():
            marks, expected = [], None
            for index, (_, member, number, _, _) in enumerate(own):
                if (member, number) != expected:
                    marks.append(Mark(index, member, number))
                expected = member, number + 1
            # Colour codes and carriage returns can hide in JSON escapes, or span two parts.
            text = tidy(b"\n".join(line.text.replace(b"\r", b"") for line in own) + b"\n")
            self._add(origin, text, marks, [line.time for line in own])

    def _add(self, origin: Origin, text: bytes, marks: list[Mark], times: Sequence[Time]) -> None:
        lane = self._lane(origin)
        lane.end_line()
        if origin.pid and (header := _PID.match(text)) and header[1] == origin.pid != b"1":
            lane.log.one_process = True
        stamps = list(_stamps(lane, text, times)) if any(times) else []
        lane.add(self._decoder.valid(text), marks, stamps)


def _stamps(lane: Lane, text: bytes, times: Sequence[Time]) -> Iterator[Stamp]:
    """The wrapper's time for one record a minute: enough to give each run its year and zone."""
    minute = lane.minute
    for index, line in enumerate(text.split(b"\n")):
        if line[1:11] != minute and HEADER_BYTES.match(line) and (time := epoch_us(times[index])):
            lane.minute = minute = line[1:11]
            yield Stamp(index, time)


def _is_plain(block: bytes) -> bool:
    """A quick look at both ends, which spares most files the search for wrappers."""
    if not _RECORD.match(block):
        return False
    tail = block[-2048:-1]
    return b"\n" not in tail or len(_RECORD_LINE.findall(tail)) == tail.count(b"\n")


def _sample(text: bytes) -> list[bytes]:
    """Lines from the start, from the first record on, and from the end."""
    record = _RECORD.search(text)
    middle = text.rfind(b"\n", 0, record.start()) + 1 if record else 0
    lines = text.split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    if middle:
        lines += text[middle:].split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    lines += text.rsplit(b"\n", _SAMPLE_LINES)[-_SAMPLE_LINES:]
    return [line for line in dict.fromkeys(lines) if line.strip()]


def _through(layers: list[Layer], lines: list[Line]) -> list[Line]:
    for layer in layers:
        lines = layer.feed(lines)
    return lines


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
