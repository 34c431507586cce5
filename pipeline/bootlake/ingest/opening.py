"""Open an input, look into archives, and say which families are worth reading."""

from collections.abc import Collection, Generator, Iterator
from typing import NamedTuple

from bootlake.ci import sidecars
from bootlake.ci.sidecars import Sidecars
from bootlake.components import COMPONENTS
from bootlake.components.component import Component, Refusal
from bootlake.errors import InputError
from bootlake.ingest import routing
from bootlake.ingest.options import Options
from bootlake.read import archives, rotation
from bootlake.read.content import Content
from bootlake.read.files import InputFile
from bootlake.wrappers.families import Family, Source

_MARKERS = [marker for each in COMPONENTS for marker in each.markers]


class Opened(NamedTuple):
    family: Family
    sidecars: Sidecars
    refusal: Refusal | None = None  # why it is not to be read


def opened(
    files: list[InputFile], beside: Sidecars, options: Options, depth: int = 0
) -> Generator[Opened]:
    """The family of these files or, for an archive, those in it. Read each before the next."""
    family, file = Family([Source(file) for file in files]), files[-1]
    owner = routing.owner_of(file.path)
    if not file.named:
        if reason := routing.reason_to_skip(file.path):
            yield Opened(family, beside, _skipped(file, reason))
            return
        if owner and owner.name in options.skip:
            yield Opened(family, beside, left_out(file, owner))
            return
    try:
        contents = [Content(file, options.max_file_bytes) for file in files]
        for source, content in zip(family.sources, contents, strict=True):
            source.content = content
        if len(files) == 1 and archives.is_archive(contents[0].head()):
            yield from _members(contents[0], beside, options, depth + 1)
            return
        is_wanted = file.named or owner or family.mentions(_MARKERS)
    except InputError as error:
        yield Opened(family, beside, unreadable(file, error))
        return
    reason = f"no message in it shows it to be a {routing.DEFAULT.name}'s log"
    yield Opened(family, beside, None if is_wanted else _skipped(file, reason))


def unreadable(file: InputFile, error: InputError, readers: Collection[Component] = ()) -> Refusal:
    """`readers` have had some of it. Damage in what is plainly another program's is no failure."""
    owners = [*readers, *filter(None, [routing.owner_of(file.path)])]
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
        families = sorted(rotation.families(archive.members), key=lambda f: order[f[-1].path])
        for files in families:
            if len(families) == 1:  # as good as a compressed file, and as good as named
                files[-1].named = content.input_file.named
            yield from opened(files, index.of(files[-1].path) or beside, options, depth)
        if archive.damage:
            raise InputError(archive.damage)
