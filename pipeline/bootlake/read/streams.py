"""A stream is one file, or one rotation family in order: open it and read it as pieces."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from itertools import chain

from bootlake.errors import InputError
from bootlake.klog import Piece
from bootlake.read import archives, names, rotation, sidecars
from bootlake.read.content import Content
from bootlake.read.decoding import Decoder
from bootlake.read.entries import Entry
from bootlake.read.sidecars import Sidecars
from bootlake.read.unwrapping import Unwrapper

NOT_AN_APISERVER = "no message in it shows it to be a kube-apiserver's log"


@dataclass(slots=True)
class Member:
    """One file of a stream, and what reading it has shown."""

    entry: Entry
    content: Content | None = None
    wrapper: str | None = None
    bad_bytes: int = 0
    first_line: bytes = b""
    notes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Stream:
    members: list[Member]
    sidecars: Sidecars
    skipped: str | None = None
    failed: str | None = None

    @property
    def entry(self) -> Entry:
        return self.members[-1].entry

    @property
    def trusted(self) -> bool:
        """Whether it is read as an API server's log with no proof from its messages."""
        return self.entry.named or bool(names.path_is_apiserver(self.entry.path))

    def pieces(self, piece_bytes: int) -> Iterator[Piece]:
        """Raises `InputError` for a file that cannot be read or is over a limit."""
        unwrapper = Unwrapper(piece_bytes)
        for index, member in enumerate(self.members):
            assert member.content is not None  # `open_streams` has opened it
            decoder, chunks = Decoder(), member.content.chunks()
            first = next(chunks, b"")
            member.first_line = first[:400].strip().partition(b"\n")[0]
            yield from unwrapper.read(index, chain([first], chunks), decoder)
            member.wrapper = unwrapper.wrapper
            if member is self.members[-1]:
                last, notes = unwrapper.finish()
                member.notes += notes
                yield from last
            member.bad_bytes = decoder.bad_bytes
            if member.content.cut_off:
                member.notes.append("the compressed file is cut off; what came before is kept")


def open_streams(
    family: list[Entry], beside: Sidecars, max_bytes: int, depth: int = 0
) -> Generator[Stream]:
    """The stream of these files or, for an archive, those in it. Read each before the next."""
    stream = Stream([Member(entry) for entry in family], beside)
    entry = stream.entry
    if not entry.named and (reason := names.reason_to_skip(entry.path)):
        stream.skipped = reason
        yield stream
        return
    try:
        contents = [Content(entry, max_bytes) for entry in family]
        for member, content in zip(stream.members, contents, strict=True):
            member.content = content
        if len(family) == 1 and archives.is_archive(contents[0].head()):
            yield from _members(contents[0], beside, max_bytes, depth + 1)
            return
        if not stream.trusted and not any(map(_has_marker, contents)):
            stream.skipped = NOT_AN_APISERVER
    except InputError as error:
        stream.failed = str(error)
    yield stream


def _members(content: Content, beside: Sidecars, max_bytes: int, depth: int) -> Iterator[Stream]:
    if depth > archives.MAX_DEPTH:
        raise InputError(f"archives are nested more than {archives.MAX_DEPTH} deep, the limit")
    with archives.opened(content) as archive:
        index = sidecars.Index(archive.members)
        order = {member.path: place for place, member in enumerate(archive.members)}
        families = sorted(rotation.families(archive.members), key=lambda f: order[f[-1].path])
        for family in families:
            if len(families) == 1:  # as good as a compressed file, and as good as named
                family[-1].named = content.entry.named
            yield from open_streams(family, index.of(family[-1].path) or beside, max_bytes, depth)
        if archive.damage:
            raise InputError(archive.damage)


def _has_marker(content: Content) -> bool:
    """A cheap search that spares other components' logs the parsing."""
    blocks = Decoder().blocks(content.chunks())
    return any(marker in block for block in blocks for marker in names.MARKERS)
