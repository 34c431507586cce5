"""Give each log of a family to the component whose log it is."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bootlake.components import COMPONENTS
from bootlake.components.component import Component
from bootlake.read import rotation

if TYPE_CHECKING:  # a night with no new log does not wait for the libraries that read them
    from bootlake.wrappers.families import Family
    from bootlake.wrappers.logs import Excerpt

DEFAULT = COMPONENTS[0]  # gets what no other knows, and may refuse it


def owner_of(path: str) -> Component | None:
    return next((each for each in COMPONENTS if each.owns_path(path)), None)


def reason_to_skip(path: str) -> str | None:
    reasons = (each.reason_to_skip(path) for each in COMPONENTS)
    return rotation.reason_to_skip(path) or next(filter(None, reasons), None)


def is_wanted(program: str) -> bool:
    return any(each.owns_program(program) for each in COMPONENTS)


class Router:
    def __init__(self, family: "Family") -> None:
        self._family, self._path = family, family.newest.file.path
        self._of_log: dict[int, Component] = {}
        self._readers: set[Component] = set()

    @property
    def readers(self) -> list[Component]:
        """The components that have had any of the family so far."""
        return [each for each in COMPONENTS if each in self._readers]

    def routed(self, excerpt: "Excerpt") -> Iterator[tuple[Component, "Excerpt"]]:
        """Lines that one component writes into another's log are taken out first."""
        for guest in COMPONENTS:
            if texts := guest.split(excerpt.text):
                self._readers.add(guest)
                for source in self._family.sources:
                    source.first_line = b""  # an error would quote it, and it can hold a secret
                yield guest, excerpt._replace(text=texts[0])
                excerpt = excerpt._replace(text=texts[1])
        if excerpt.text:
            reader = self._of_log.get(excerpt.log.number) or self._reader_of(excerpt)
            self._of_log[excerpt.log.number] = reader
            self._readers.add(reader)
            yield reader, excerpt

    def _reader_of(self, first: "Excerpt") -> Component:
        """By what the log says, else by its program's name, else by its file's."""
        program = first.log.program
        for component in COMPONENTS:
            if component.recognises(first.text, (program, self._path)):
                return component
        by_name = (each for each in COMPONENTS if each.owns_program(program))
        is_ruled_out = first.log.in_journal or DEFAULT.owns_program(program) is False
        return next(by_name, None if is_ruled_out else owner_of(self._path)) or DEFAULT
