"""The one rule of ingest: a source that is read again replaces all the copies that it gave before.

A source is read again if a file starts with its bytes, and lies where it lay, or where rotation
would put it; or if it has moved. What lay in a source that is not read again stays. The store has
the events of each run's best copy.

The best copy has the most timed records; then it is not flattened; then its last message is longer;
then its path comes first, unless that file is gone. A run takes its labels, and the evidence of its
year and zone, from any copy. A rotated log stays one run only if each ingest finds a file that the
one before has read.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple, TypedDict

import polars as pl

from bootlake.components import clocks
from bootlake.facts.builds import Folder, still_holding
from bootlake.ingest.options import READER_VERSION
from bootlake.read.files import PACKED, is_gone
from bootlake.schema import COPIES, frame_of

# The best first.
_YEAR_EVIDENCE = ("log", "wrapper", "option", "printed", "path", "sidecar", "mtime")
_ZONE_EVIDENCE = ("log", "wrapper", "option", "unneeded", "default")


class Span(NamedTuple):
    """Where a copy lies in one source."""

    source_id: str
    bytes: int
    digest: str
    first_line: int
    last_line: int
    record_count: int
    first_clock: int | None

    @property
    def start(self) -> tuple[str, int]:
        return self.source_id, self.first_line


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


@dataclass(kw_only=True, eq=False)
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

    @property
    def run_name(self) -> str:
        return self.name if self.number == 1 else f"{self.name}#{self.number}"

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
        self._gone: dict[str, list[Copy]] = {}  # from their paths, by their first digests
        for copy in stored:
            self._at.setdefault(copy.live_path, []).append(copy)
            if is_gone(copy.path):
                self._gone.setdefault(copy.spans[0].digest, []).append(copy)
        self._replaced: list[Copy] = []
        self.successors: list[tuple[str, str]] = []  # an id, and one that has its lines now
        self.replaced_sources: set[str] = set()

    @property
    def copies(self) -> list[Copy]:
        return [copy for own in self._at.values() for copy in own]

    def add(self, reading: Reading) -> None:
        origin, new = reading.origin.copy(), reading.copies or []
        origin["folder_id"] = reading.folder.folder_id if reading.folder else None
        here = self._at.setdefault(origin["live_path"], [])
        continued = _packed_anew(here, new) | reading.continued | self._moved(reading, here)
        self.replaced_sources.update(continued)
        stays = earlier = _of_same_sources(here, reading, continued) if here else []
        if earlier:
            if reading.copies is not None:
                stays = self._replace(earlier, new, continued)
            _hold_on(origin, max(earlier, key=lambda copy: copy.read_at), reading.folder)
            before = Counter(copy.read_by for copy in stays)
            for copy in new:
                copy.number += before[copy.read_by]
            _remove(here, earlier)
        for copy in (*stays, *new):
            vars(copy).update(origin)
            here.append(copy)

    def _moved(self, reading: Reading, here: list[Copy]) -> dict[str, str]:
        """Bring the copies `here` whose file is gone, and has turned up there."""
        if not self._gone:
            return {}
        # The same last words with no record can be those of any number of failed starts.
        ids = {
            x.digest: x.source_id
            for own in reading.copies or ()
            for x in own.spans
            if x.record_count
        }
        moved = [copy for digest in ids for copy in self._gone.pop(digest, ())]
        moved = [x for x in moved if x.live_path != reading.origin["live_path"]]
        for copy in moved:
            here += _remove(self._at[copy.live_path], [copy])
        return {x.source_id: ids[x.digest] for own in moved for x in own.spans if x.digest in ids}

    def _replace(
        self, earlier: list[Copy], new: list[Copy], continued: Mapping[str, str]
    ) -> list[Copy]:
        """Returns those of the `earlier` that stay as they are."""
        old_ids = {copy.run_id for copy in earlier}
        unknown = [copy for copy in new if copy.run_id not in old_ids]
        with_id = {copy.run_id: copy for copy in reversed(new)}
        beginning = {(x.read_by, *x.spans[0].start): x for x in new}
        stays, joined = [], list[Copy]()
        for old in earlier:
            read = [
                x._replace(source_id=continued[x.source_id])
                for x in old.spans
                if x.source_id in continued
            ]
            successor = with_id.get(old.run_id)
            if read and not successor:
                successor = beginning.get((old.read_by, *read[0].start))
                successor = successor or _nearest(read[0], old.read_by, unknown or new)
            if old.read_by in self._skip:
                is_replaced = False
            elif len(read) == len(old.spans) or not successor:
                is_replaced = len(read) == len(old.spans)
            elif not read and len(old.spans) == len(successor.spans) == 1:
                is_replaced = successor.size >= old.size  # the same log, collected again
            else:
                can_join = (old.is_stored or old.run_id in self._pruned) and successor not in joined
                is_replaced = can_join and _join(old, successor, continued)
                joined += [successor] * is_replaced
            if not is_replaced:
                stays.append(old)
                continue
            self._replaced.append(old)
            successors = [successor] if successor else []
            if old.reader_version != READER_VERSION:  # it may have taken several runs for one
                successors += (
                    x for x in unknown if x.read_by == old.read_by and _begins_in(x, read)
                )
            self.successors += ((old.run_id, copy.run_id) for copy in successors)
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
            _remove(self._at[link.live_path], [link])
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


def _remove(copies: list[Copy], doomed: Iterable[Copy]) -> list[Copy]:
    found = set(doomed).intersection(copies)
    copies[:] = [copy for copy in copies if copy not in found]
    return list(found)


def _hold_on(origin: Origin, last: Copy, folder: Folder | None) -> None:
    """Sidecars that are gone, and options that are left out, still say what they said `last`."""
    said_now = {*(origin["labels"] or ()), *(origin["path_labels"] or ())}
    said_now.update(folder.build.labels_with_result if folder else ())
    origin["folder_id"] = origin["folder_id"] or last.folder_id
    if origin["labels"] is None:
        origin["labels"] = still_holding(last.labels or {}, said_now) or None
    if origin["path_labels"] is None:
        origin["path_labels"] = still_holding(last.path_labels or {}, said_now) or None


def _of_same_sources(
    here: list[Copy], reading: Reading, continued: Mapping[str, str]
) -> list[Copy]:
    """With all others of their families, and those of the runs that the reading has."""
    ids = {copy.run_id: copy for copy in reading.copies or ()}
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
    rivals = (x for x in here if x.run_id in ids and ids[x.run_id].size >= x.size)
    rotated = (x for x in here if x.run_id in ids and len(ids[x.run_id].spans) > 1)
    again = {*rivals, *rotated}
    return [copy for copy in here if copy.family in families or copy in again]


def _packed_anew(here: list[Copy], new: list[Copy]) -> dict[str, str]:
    """A log that grows inside a compressed file keeps no bytes, but it keeps its first record."""
    if not (
        packed := [copy for copy in here if copy.path.endswith(PACKED) and len(copy.spans) == 1]
    ):
        return {}
    now = {(x.first_line, x.first_clock): x for own in new for x in own.spans}
    before = (x for own in packed for x in own.spans if x.first_clock)
    pairs = ((x, now.get((x.first_line, x.first_clock))) for x in before)
    return {old.source_id: x.source_id for old, x in pairs if x and x.bytes > old.bytes}


def _nearest(first: Span, read_by: str, copies: Iterable[Copy]) -> Copy | None:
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


def _begins_in(copy: Copy, spans: Iterable[Span]) -> bool:
    source_id, line = copy.spans[0].start
    return any(x.source_id == source_id and x.first_line <= line <= x.last_line for x in spans)


def _join(old: Copy, new: Copy, continued: Mapping[str, str]) -> bool:
    """Give `new` the spans of `old` that were not read again, if it is the same process."""
    places = _places(old, new, continued)
    lead_count, first = next(((n, x) for n, x in enumerate(places) if x is not None), (0, 0))
    is_preamble = abs((new.first_clock or 0) - (old.first_clock or 0)) < clocks.PREAMBLE_US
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
