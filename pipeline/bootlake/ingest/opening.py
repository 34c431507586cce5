"""Open an input, look into archives, and give each log in it to the component whose it is."""

from collections.abc import Collection, Generator, Iterator
from typing import NamedTuple

from bootlake import text
from bootlake.ci import sidecars
from bootlake.ci.sidecars import Sidecars
from bootlake.components import COMPONENTS
from bootlake.components.component import Component, Refusal, log_name
from bootlake.components.fields import FieldLog
from bootlake.components.neighbour import NodeLog
from bootlake.errors import InputError
from bootlake.ingest.choosing import DEFAULT, owner_of, reason_to_skip
from bootlake.ingest.options import Options
from bootlake.read import archives, rotation
from bootlake.read.content import Content
from bootlake.read.files import InputFile
from bootlake.wrappers.families import Family, Source
from bootlake.wrappers.logs import Excerpt

_MARKERS = [marker for each in COMPONENTS for marker in each.markers]
_FIELD_LOGS = [each for each in COMPONENTS if isinstance(each, FieldLog)]
_NODE_LOGS = [each for each in COMPONENTS if isinstance(each, NodeLog)]
# A console often quotes a few lines of a node's log, which are not worth reading all of it again.
_OF_CONTROL_PLANE = [x for each in COMPONENTS if each not in _NODE_LOGS for x in each.markers]


class Opened(NamedTuple):
    family: Family
    live_path: str
    sidecars: Sidecars
    refusal: Refusal | None = None  # why it is not to be read
    fields: FieldLog | None = None  # to be tried first; then `has_logs` is yet to be asked


def opened(
    files: list[InputFile], live_path: str, beside: Sidecars, options: Options, depth: int = 0
) -> Generator[Opened]:
    """The family of these files or, for an archive, those in it. Read each before the next."""
    family, file = Family([Source(file) for file in files]), files[-1]
    owner = owner_of(file.path)
    if not file.named:
        if reason := reason_to_skip(file.path):
            yield Opened(family, live_path, beside, _skipped(file, reason))
            return
        if owner and owner.name in options.skip:
            yield Opened(family, live_path, beside, left_out(file, owner))
            return
    try:
        contents = [Content(file, options.max_file_bytes) for file in files]
        for source, content in zip(family.sources, contents, strict=True):
            source.content = content
        head = contents[-1].head()
        if len(files) == 1 and archives.is_archive(head):
            yield from _members(contents[0], beside, options, depth + 1)
            return
        start = text.decoded(head, errors="replace")
        fields = next((each for each in _FIELD_LOGS if each.could_read(start, file.path)), None)
        refusal = None if fields or has_logs(family) else passed_by(file)
    except InputError as error:
        fields, refusal = None, unreadable(file, error)
    yield Opened(family, live_path, beside, refusal, fields)


def has_logs(family: Family) -> bool:
    file = family.newest.file
    return bool(file.named or owner_of(file.path)) or family.mentions(_MARKERS)


def may_be_a_log(family: Family) -> bool:
    """A record names its caller."""
    return bool(owner_of(family.newest.file.path)) or family.mentions([b".go", *_MARKERS])


def has_logs_too(family: Family, fields: FieldLog) -> bool:
    """Besides its steps or objects."""
    return family.mentions(fields.signs_of_logs or _OF_CONTROL_PLANE)


def passed_by(file: InputFile) -> Refusal:
    return _skipped(file, f"no message in it shows it to be a {DEFAULT.name}'s log")


def unreadable(file: InputFile, error: InputError, readers: Collection[Component] = ()) -> Refusal:
    """`readers` have had some of it. Damage in what is plainly another program's is no failure."""
    owners = [*readers, *filter(None, [owner_of(file.path)])]
    if not file.named:
        if owners and all(each.is_optional for each in owners):
            return Refusal(str(error), "damaged")
        if all(each.owns_path(file.path) is False for each in COMPONENTS if not each.is_optional):
            return _skipped(file, str(error))
    return Refusal(str(error), "failed")


def left_out(file: InputFile, component: Component) -> Refusal:
    return Refusal(f"--skip {component.name} leaves it out", listed=file.named)


def _skipped(file: InputFile, reason: str) -> Refusal:
    listed = any(each.owns_path(file.path) or each.resembles(file.name) for each in COMPONENTS)
    return Refusal(reason, listed=listed)


def _members(content: Content, beside: Sidecars, options: Options, depth: int) -> Iterator[Opened]:
    if depth > archives.MAX_DEPTH:
        raise InputError(f"archives are nested more than {archives.MAX_DEPTH} deep, the limit")
    with archives.opened(content, sidecars.NAMES) as archive:
        index = sidecars.Index(archive.members)
        order = {member.path: place for place, member in enumerate(archive.members)}
        families = rotation.by_live_path(archive.members)
        for live_path, files in sorted(families.items(), key=lambda x: order[x[1][-1].path]):
            if len(families) == 1:  # as good as a compressed file, and as good as named
                files[-1].named = content.input_file.named
            own = sidecars.of_member(index.of(files[-1].path), beside)
            yield from opened(files, live_path, own, options, depth)
        if archive.damage:
            raise InputError(archive.damage)


def is_wanted(program: str) -> bool:
    return any(each.owns_program(program) for each in COMPONENTS)


class Router:
    def __init__(self, family: Family) -> None:
        self._family, self._path = family, family.newest.file.path
        self._of_log: dict[int, Component] = {}
        self._readers: set[Component] = set()

    @property
    def readers(self) -> list[Component]:
        """The components that have had any of the family so far."""
        return [each for each in COMPONENTS if each in self._readers]

    def routed(
        self, excerpt: Excerpt, fields: FieldLog | None
    ) -> Iterator[tuple[Component, Excerpt]]:
        """Lines that one component writes into another's log are taken out first.

        `fields` has read the same file, if any has.
        """
        for guest in COMPONENTS:
            if texts := guest.split(excerpt.text):
                self._readers.add(guest)
                for source in self._family.sources:
                    source.head = b""  # an error would quote it, and it can hold a secret
                yield guest, excerpt._replace(text=texts[0])
                excerpt = excerpt._replace(text=texts[1])
        if fields:
            excerpt = excerpt._replace(text=fields.of_logs(excerpt.text))
        if excerpt.text:
            reader = self._of_log.get(excerpt.log.number) or self._reader_of(excerpt)
            self._of_log[excerpt.log.number] = reader
            self._readers.add(reader)
            yield reader, excerpt

    def _reader_of(self, first: Excerpt) -> Component:
        """By what the log says, else by its program's name, else by its file's."""
        program = first.log.program
        for own in _NODE_LOGS:  # these are large, and to search them takes 13% more CPU time
            if own.name == (program or log_name(self._path).partition(".")[0]):
                return own
        for component in COMPONENTS:
            if component.recognises(first.text, (program, self._path)):
                return component
        by_name = (each for each in COMPONENTS if each.owns_program(program))
        is_ruled_out = first.log.in_journal or DEFAULT.owns_program(program) is False
        return next(by_name, None if is_ruled_out else owner_of(self._path)) or DEFAULT
