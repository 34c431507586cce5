"""A family is what is read as one: a file, or its rotated files from the oldest on."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from bootlake.ci.build import Build
from bootlake.read import rotation
from bootlake.read.content import Content
from bootlake.read.files import CUT_OFF, InputFile
from bootlake.schema import GAP_NOTE, make_id
from bootlake.text import Decoder, has_any
from bootlake.wrappers.logs import Excerpt, Log
from bootlake.wrappers.tidying import tidy_blocks
from bootlake.wrappers.unwrapping import Unwrapper


@dataclass
class Source:
    """One file of a family, and what reading it has shown."""

    file: InputFile
    content: Content | None = None  # None if it has not been opened
    wrapper: str | None = None
    bad_bytes: int = 0
    head: bytes = b""  # its first bytes, for an error to quote
    notes: list[str] = field(default_factory=list)

    @property
    def digest(self) -> str | None:
        return self.content.digest if self.content else None

    @cached_property
    def source_id(self) -> str:
        """Ask only when the reading is over: a large file has no digest before."""
        path, digest = self.file.path, self.digest
        return make_id("s", f"{path}\0{digest}" if digest else self.file.fingerprint)

    def chunks(self) -> Iterator[bytes]:
        assert self.content is not None, "the file must be opened first"
        return self.content.chunks()


@dataclass
class Family:
    sources: list[Source]
    build: Build = field(default_factory=Build)
    logs: list[Log] = field(default_factory=list)  # those that `excerpts` has met

    @property
    def newest(self) -> Source:
        """The file by which the family is known."""
        return self.sources[-1]

    def mentions(self, phrases: Collection[bytes]) -> bool:
        return any(
            has_any(block, phrases)
            for source in self.sources
            for block in tidy_blocks(Decoder().utf_8(source.chunks()))
        )

    def excerpts(
        self, size: int, log_numbers: Iterator[int], wants_program: Callable[[str], bool | None]
    ) -> Iterator[Excerpt]:
        """The text of its logs, in excerpts of about `size` bytes at most.

        Of a bundle, only the wanted programs' sections are read. Raises `InputError` for a file
        that cannot be read or is over a limit.
        """
        unwrapper = Unwrapper(size, self.logs, log_numbers, wants_program)
        missing = rotation.missing_before([source.file.path for source in self.sources])
        gap = None
        for place, source in enumerate(self.sources):
            if name := missing.get(source.file.path):
                gap = f"there is no {name}"
            if gap:
                source.notes.append(f"{GAP_NOTE}: {gap}")
            decoder, chunks = Decoder(), source.chunks()
            first = next(chunks, b"")
            source.head = first[:400].strip()
            yield from unwrapper.read(place, chain([first], chunks), decoder)
            source.wrapper = unwrapper.wrapper
            if source is self.newest:
                last, notes = unwrapper.finish()
                source.notes += notes
                yield from last
            source.bad_bytes = decoder.bad_bytes
            gap = None
            if source.content and source.content.cut_off:
                source.notes += [] if CUT_OFF in source.notes else [CUT_OFF]
                gap = "the one before it is cut off"
            if source.content and (count := source.content.stray_bytes):
                source.notes.append(f"{count} byte(s) after the compressed data are left out")
