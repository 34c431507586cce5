"""The one rule of ingest: a source that is read again replaces all the copies that it gave before.

A source is read again if a file starts with its bytes, and lies where it lay, or where rotation
would put it; or if it has moved. What lay in a source that is not read again stays. The store has
the events of each run's best copy.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple, TypedDict

import polars as pl

from bootlake.facts.builds import Folder, still_holding
from bootlake.ingest.options import READER_VERSION
from bootlake.read.files import is_gone
from bootlake.schema import COPIES, frame_of

# The best first.
_YEAR_EVIDENCE = ("log", "wrapper", "option", "printed", "path", "sidecar", "mtime")
_ZONE_EVIDENCE = ("log", "wrapper", "option", "unneeded", "default")
_PREAMBLE_US = 60_000_000  # how long before its start line a process can begin to log


class Span(NamedTuple):
    """Where a copy lies in one source."""

    source_id: str
    bytes: int
    digest: str
    first_line: int
    last_line: int
    record_count: int
    first_clock: int | None


class Events(NamedTuple):
    """Where the events of a span are now, and by which year and zone they have their times."""

    source_id: str
    run_id: str
    parsed: int | None  # the parser's number for their copy; None if they are in the store
    year: int
    utc_offset_s: int
    first_line: int = 0


class Origin(TypedDict):
    """What the copies of one family have in common."""

    family: str
    path: str
    name: str
    live_path: str
    read_with: str
    folder_id: str | None
    labels: dict[str, str] | None  # None if the option was left out
    path_labels: dict[str, str] | None
    options: str
    read_at: datetime


@dataclass(slots=True, kw_only=True)
class Copy:
    """A row of `_run_copies`, which says what the fields mean."""

    run_id: str
    rank: int = 0
    is_stored: bool = False
    read_by: str
    number: int
    spans: list[Span]
    has_start: bool
    timed_count: int
    flattened: bool
    tail_bytes: int
    first_clock: int | None
    year: int
    year_from: str
    utc_offset_s: int
    zone_from: str
    reader_version: int = READER_VERSION
    family: str
    path: str
    name: str
    live_path: str
    read_with: str | None
    folder_id: str | None
    labels: dict[str, str] | None
    path_labels: dict[str, str] | None
    options: str
    read_at: datetime
    # For each span; none if they are neither stored nor staged. The table lacks this.
    events: list[Events] = field(default_factory=list)

    @property
    def size(self) -> tuple[int, bool, int]:
        """Of two copies, the larger is the better."""
        return self.timed_count, not self.flattened, self.tail_bytes

    @property
    def parsed(self) -> int | None:
        """Its parser's number for it, if it has just been parsed."""
        return next((each.parsed for each in self.events if each.parsed is not None), None)

    def with_events(self, parsed: int | None = None) -> "Copy":
        where = self.run_id, parsed, self.year, self.utc_offset_s
        self.events = [Events(span.source_id, *where) for span in self.spans]
        return self


class Reading(NamedTuple):
    """What a family has given that was read to its end, or whose bytes are known."""

    input: str  # the path of the input that holds it
    origin: Origin
    folder: Folder | None
    copies: list[Copy] | None  # None if it was not parsed, because it would give the same again
    digests: dict[str, str]  # its sources that have records, by their digests
    continued: dict[str, str]  # for each stored source that one of its files starts with, that one


def from_rows(rows: pl.DataFrame) -> list[Copy]:
    found = []
    for row in rows.iter_rows(named=True):
        row["spans"] = [Span(**span) for span in row["spans"]]
        copy = Copy(**row)
        found.append(copy.with_events() if copy.is_stored else copy)
    return found


def to_rows(copies: Sequence[Copy]) -> pl.DataFrame:
    return frame_of(copies, COPIES.schema, getattr)


class Settlement:
    """The copies that some readings concern, as they will be after them."""

    def __init__(
        self, stored: Iterable[Copy], pruned: Collection[str], skip: Collection[str]
    ) -> None:
        self._pruned, self._skip = pruned, skip
        self._at: dict[str, list[Copy]] = {}  # by live path
        self._first_with: dict[str, list[Copy]] = {}  # by the digest of the first source
        for copy in stored:
            self._at.setdefault(copy.live_path, []).append(copy)
            self._first_with.setdefault(copy.spans[0].digest, []).append(copy)
        self._replaced: list[Copy] = []
        self.successors: list[tuple[str, str]] = []  # an id, and one that has its lines now
        self.replaced_sources: set[str] = set()

    @property
    def copies(self) -> list[Copy]:
        return [copy for own in self._at.values() for copy in own]

    def add(self, reading: Reading) -> None:
        origin, new = reading.origin, reading.copies or []
        here = self._at.setdefault(origin["live_path"], [])
        continued = reading.continued | self._moved(reading, here)
        self.replaced_sources.update(continued)
        earlier = _of_same_sources(here, reading, continued) if here else []
        stays = earlier if reading.copies is None else self._replace(earlier, new, continued)

        said_now = {**(origin["labels"] or {}), **(origin["path_labels"] or {})}
        said_now |= reading.folder.build.labels_with_result if reading.folder else {}
        shared = origin.copy()
        shared["folder_id"] = reading.folder.folder_id if reading.folder else None
        if earlier:
            last = max(earlier, key=lambda copy: copy.read_at)
            shared["folder_id"] = shared["folder_id"] or last.folder_id
            if origin["labels"] is None:
                shared["labels"] = still_holding(last.labels or {}, said_now) or None
            if origin["path_labels"] is None:
                shared["path_labels"] = still_holding(last.path_labels or {}, said_now) or None
            before = Counter(copy.read_by for copy in stays)
            for copy in new:
                copy.number += before[copy.read_by]
            gone = set(map(id, earlier))
            here[:] = [copy for copy in here if id(copy) not in gone]
        for copy in (*stays, *new):
            for name, value in shared.items():
                setattr(copy, name, value)
        here += [*stays, *new]

    def _moved(self, reading: Reading, here: list[Copy]) -> dict[str, str]:
        """Bring the copies `here` whose file is gone, and has turned up there."""
        moved = {}
        for digest, source_id in reading.digests.items() if reading.copies is not None else ():
            for copy in self._first_with.get(digest, ()):
                if copy.live_path != reading.origin["live_path"] and is_gone(copy.path):
                    there = self._at[copy.live_path]
                    here += [each for each in there if each is copy]
                    there[:] = [each for each in there if each is not copy]
                    moved[copy.spans[0].source_id] = source_id
                    moved |= {
                        span.source_id: reading.digests[span.digest]
                        for span in copy.spans
                        if span.digest in reading.digests
                    }
        return moved

    def _replace(
        self, earlier: list[Copy], new: list[Copy], continued: Mapping[str, str]
    ) -> list[Copy]:
        """Returns those of the `earlier` that stay as they are."""
        with_id = {copy.run_id: copy for copy in reversed(new)}
        old_ids = {copy.run_id for copy in earlier}
        unknown = [copy for copy in new if copy.run_id not in old_ids]
        stays, joined = [], set[int]()
        for old in earlier:
            read = [span for span in old.spans if span.source_id in continued]
            is_whole = len(read) == len(old.spans)
            successor = with_id.get(old.run_id)
            if read and not successor:
                first = read[0]._replace(source_id=continued[read[0].source_id])
                successor = _holding(first, old.read_by, unknown) or _holding(
                    first, old.read_by, new
                )
            if old.read_by in self._skip:
                is_replaced = False
            elif is_whole or not successor:
                is_replaced = is_whole
            elif not read:
                is_replaced = successor.size >= old.size  # the same log, collected again
            else:
                can_join = (old.is_stored or old.run_id in self._pruned) and id(
                    successor
                ) not in joined
                is_replaced = can_join and _join(old, successor, continued)
                joined.add(id(successor))
            if not is_replaced:
                stays.append(old)
                continue
            self._replaced.append(old)
            if successor:
                self.successors.append((old.run_id, successor.run_id))
            if old.reader_version != READER_VERSION:  # it may have taken several runs for one
                inside = (copy for copy in unknown if _lies_in(copy, old, continued))
                self.successors += ((old.run_id, copy.run_id) for copy in inside)
        return stays

    def drop_links(self) -> list[Copy]:
        """Alone, a link to a family's later file looks like a fragment. Returns those."""
        copies = self.copies
        given = {(copy.family, copy.run_id) for copy in copies}
        holding: dict[str, list[Copy]] = {}
        for copy in copies:
            for span in copy.spans[1:]:
                holding.setdefault(span.digest, []).append(copy)

        def is_link(copy: Copy) -> bool:
            return not copy.has_start and any(
                (whole.family, copy.run_id) not in given
                and {span.digest for span in copy.spans} <= {span.digest for span in whole.spans}
                for whole in holding.get(copy.spans[0].digest, ())
            )

        links = list(filter(is_link, copies)) if holding else []
        for link in links:
            there = self._at[link.live_path]
            there[:] = [each for each in there if each is not link]
        return links

    def choose(self, pruned: Collection[str]) -> tuple[dict[str, Copy], list[Copy]]:
        """Rank each run's copies, and give them all the best evidence of its year and zone.

        Returns the copy to store of each run; and any better ones, which must be read again.
        """
        of_run: dict[str, list[Copy]] = {}
        replaced: dict[str, list[Copy]] = {}
        for copy in self.copies:
            of_run.setdefault(copy.run_id, []).append(copy)
        for copy in self._replaced:
            replaced.setdefault(copy.run_id, []).append(copy)
        chosen, better = {}, []
        for run_id, own in of_run.items():
            best_first = sorted(own, key=_quality) if len(own) > 1 else own
            own[0].rank = 0
            if len(own) > 1 or run_id in replaced:
                _share_evidence(best_first, replaced.get(run_id, []))
            wanted = [] if run_id in pruned else best_first
            at_hand = next((copy for copy in wanted if copy.events), None)
            for copy in own:
                copy.is_stored = copy is at_hand
            if at_hand:
                chosen[run_id] = at_hand
            better += [
                copy for copy in wanted[:1] if copy is not at_hand and not is_gone(copy.path)
            ]
        return chosen, better


def _of_same_sources(
    here: list[Copy], reading: Reading, continued: Mapping[str, str]
) -> list[Copy]:
    """With all others of their families, and those of the runs that the reading has."""
    ids = {copy.run_id for copy in reading.copies or ()}
    folder_id = reading.folder and reading.folder.folder_id
    # The same last words can be those of a failed start in each build that uses a path.
    here = [
        copy
        for copy in here
        if copy.timed_count
        or copy.run_id in ids
        or copy.folder_id in (None, folder_id or copy.folder_id)
    ]
    families = {
        copy.family
        for copy in here
        if copy.family in continued or any(span.source_id in continued for span in copy.spans)
    }
    sizes = {copy.run_id: copy.size for copy in reading.copies or ()}
    return [
        copy
        for copy in here
        if copy.family in families or (copy.run_id in sizes and sizes[copy.run_id] >= copy.size)
    ]


def _holding(first: Span, read_by: str, copies: Iterable[Copy]) -> Copy | None:
    """The copy that has the line at which a span began. Logs can take turns in one file."""
    starts = [
        (span.first_line, copy)
        for copy in copies
        if copy.read_by == read_by
        for span in copy.spans
        if span.source_id == first.source_id
        and span.first_line <= first.last_line
        and span.last_line >= first.first_line
    ]
    nearest = min(starts, key=lambda each: abs(each[0] - first.first_line), default=None)
    return nearest and nearest[1]


def _lies_in(copy: Copy, old: Copy, continued: Mapping[str, str]) -> bool:
    first = copy.spans[0]
    return copy.read_by == old.read_by and any(
        continued.get(span.source_id) == first.source_id
        and span.first_line <= first.first_line <= span.last_line
        for span in old.spans
    )


def _join(old: Copy, new: Copy, continued: Mapping[str, str]) -> bool:
    """Give `new` the spans of `old` that were not read again, if it is the same process."""
    places = _places(old, new, continued)
    lead_count, first = next(((n, x) for n, x in enumerate(places) if x is not None), (0, 0))
    is_preamble = abs((new.first_clock or 0) - (old.first_clock or 0)) < _PREAMBLE_US
    if lead_count and new.has_start and new.run_id != old.run_id and not is_preamble:
        return False
    if lead_count and not first:  # any lines at its start continue a record that `old` has
        new.events[0] = new.events[0]._replace(first_line=old.spans[lead_count].first_line)

    # Each kept span goes after the one that it followed, by the place and then by this order.
    pieces = {(n, 0): each for n, each in enumerate(zip(new.spans, new.events, strict=True))}
    after = first - 1
    for order, (place, span, events) in enumerate(
        zip(places, old.spans, replace(old).with_events().events, strict=True), 1
    ):
        after = after if place is None else place
        if span.source_id in continued:
            continue
        if place is None:
            pieces[after, order] = span, events
        elif span.record_count > new.spans[place].record_count:
            pieces[place, 0] = span, events
    new.spans = [pieces[key][0] for key in sorted(pieces)]
    new.events = [pieces[key][1] for key in sorted(pieces)]
    new.timed_count = sum(span.record_count for span in new.spans)
    if new.events[-1].parsed is None:
        new.tail_bytes = old.tail_bytes
    if new.events[0].parsed is None:
        _begin_as(old, new)
    return True


def _places(old: Copy, new: Copy, continued: Mapping[str, str]) -> list[int | None]:
    """For each span of `old`, the place of the span of `new` that has its lines."""
    place_of = {span.source_id: place for place, span in enumerate(new.spans)}
    places = [place_of.get(continued.get(span.source_id, "")) for span in old.spans]
    # A file that was packed anew starts with no stored bytes, and is known by its first record.
    for at, span in enumerate(old.spans):
        if span.source_id not in continued and span.first_clock is not None:
            after = max((x for x in places[:at] if x is not None), default=-1)
            before = min((x for x in places[at:] if x is not None), default=len(new.spans))
            between = range(after + 1, before)
            places[at] = next(
                (x for x in between if new.spans[x].first_clock == span.first_clock), None
            )
    return places


def _begin_as(old: Copy, new: Copy) -> None:
    """A copy's year is that of its first record, and New Year can lie between the two."""
    passed = int((new.first_clock or 0) < (old.first_clock or 0))
    if {old.year_from, new.year_from} <= {"log", "wrapper"}:
        passed = new.year - old.year
    new.events = [x if x.parsed is None else x._replace(year=x.year - passed) for x in new.events]
    new.year -= 0 if new.year_from == "option" else passed
    new.first_clock = old.first_clock
    if not new.has_start:
        new.run_id, new.has_start = old.run_id, old.has_start
    if old.year_from == new.year_from != "option":
        new.year = old.year


def _quality(copy: Copy) -> tuple[object, ...]:
    """The least is the best. Findings must name a file that opens."""
    larger = tuple(-each for each in copy.size)
    return (
        *larger,
        is_gone(copy.path),
        len(copy.spans) == 1,
        copy.path,
        not copy.events,
        copy.number,
    )


def _share_evidence(best_first: list[Copy], replaced: list[Copy]) -> None:
    """An ingest with other options corrects the earlier ones. Otherwise, order does not matter."""
    latest = {each.options: each.read_at for each in sorted(best_first, key=lambda c: c.read_at)}
    ranked = sorted(best_first, key=lambda copy: latest[copy.options], reverse=True)

    def year_evidence(copy: Copy) -> tuple[int, int]:
        """A file can only have got a later time than it had at first."""
        return _YEAR_EVIDENCE.index(copy.year_from), copy.year * (copy.year_from == "mtime")

    # What an option or a sidecar has shown holds when that is gone.
    dated = min([*ranked, *replaced], key=year_evidence)
    zoned = min([*ranked, *replaced], key=lambda copy: _ZONE_EVIDENCE.index(copy.zone_from))
    evidence = dated.year, dated.year_from, zoned.utc_offset_s, zoned.zone_from
    for rank, copy in enumerate(ranked):
        copy.rank = rank
        copy.year, copy.year_from, copy.utc_offset_s, copy.zone_from = evidence
