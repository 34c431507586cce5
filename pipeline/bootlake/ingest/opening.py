"""Open an input, look into archives, and say which components are to parse each family."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

from bootlake.ci import sidecars
from bootlake.ci.sidecars import Sidecars
from bootlake.components import COMPONENTS
from bootlake.components.component import Component, Refusal
from bootlake.errors import InputError
from bootlake.read import archives, rotation
from bootlake.read.content import Content
from bootlake.read.files import InputFile
from bootlake.wrappers.families import Family, Source


class Opened(NamedTuple):
    family: Family
    sidecars: Sidecars
    components: list[Component]  # that are to parse it
    refusal: Refusal | None = None  # why none is


def opened(
    files: list[InputFile], beside: Sidecars, max_bytes: int, depth: int = 0
) -> Generator[Opened]:
    """The family of these files or, for an archive, those in it. Read each before the next."""
    family, file = Family([Source(file) for file in files]), files[-1]
    reasons = {component: _reason_to_skip(component, file) for component in COMPONENTS}
    candidates = [component for component, reason in reasons.items() if not reason]
    if not candidates:
        yield Opened(family, beside, [], _skipped(file, str(reasons[COMPONENTS[0]])))
        return
    try:
        contents = [Content(file, max_bytes) for file in files]
        for source, content in zip(family.sources, contents, strict=True):
            source.content = content
        if len(files) == 1 and archives.is_archive(contents[0].head()):
            yield from _members(contents[0], beside, max_bytes, depth + 1)
            return
        components = [
            component
            for component in candidates
            if file.named or component.owns_path(file.path) or family.mentions(component.markers)
        ]
    except InputError as error:
        yield Opened(family, beside, [], unreadable(file, error))
        return
    if components:
        yield Opened(family, beside, components)
    else:
        names = " or ".join(component.name for component in candidates)
        reason = f"no message in it shows it to be a {names}'s log"
        yield Opened(family, beside, [], _skipped(file, reason))


def unreadable(file: InputFile, error: InputError) -> Refusal:
    """Damage in what is plainly another program's file is no failure of ours."""
    if not file.named and all(each.owns_path(file.path) is False for each in COMPONENTS):
        return _skipped(file, str(error))
    return Refusal(str(error), "failed")


def _reason_to_skip(component: Component, file: InputFile) -> str | None:
    if file.named:
        return None
    return rotation.reason_to_skip(file.path) or component.reason_to_skip(file.path)


def _skipped(file: InputFile, reason: str) -> Refusal:
    listed = any(each.owns_path(file.path) or each.resembles(file.name) for each in COMPONENTS)
    return Refusal(reason, listed=listed)


def _members(content: Content, beside: Sidecars, max_bytes: int, depth: int) -> Iterator[Opened]:
    if depth > archives.MAX_DEPTH:
        raise InputError(f"archives are nested more than {archives.MAX_DEPTH} deep, the limit")
    with archives.opened(content, sidecars.NAMES) as archive:
        index = sidecars.Index(archive.members)
        order = {member.path: place for place, member in enumerate(archive.members)}
        families = sorted(rotation.families(archive.members), key=lambda f: order[f[-1].path])
        for files in families:
            if len(families) == 1:  # as good as a compressed file, and as good as named
                files[-1].named = content.input_file.named
            yield from opened(files, index.of(files[-1].path) or beside, max_bytes, depth)
        if archive.damage:
            raise InputError(archive.damage)
