"""The one function that workers run: files in; staged parts, and what each file gave, out."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from concurrent.futures import CancelledError
from contextlib import closing
from functools import lru_cache
from itertools import count
from threading import Event
from typing import NamedTuple

import polars as pl

from bootlake.ci import sidecars
from bootlake.ci.build import Build, Facts
from bootlake.components import COMPONENTS
from bootlake.components.component import Component, Found, Refusal
from bootlake.components.fields import FieldLog
from bootlake.errors import BootlakeError, InputError
from bootlake.facts.builds import OPTIONS, Folder
from bootlake.ingest import choosing, opening
from bootlake.ingest.copies import Copy, Origin, Reading, Span
from bootlake.ingest.opening import Opened, Router
from bootlake.ingest.staging import Staging
from bootlake.ingest.tasks import Input, Staged, Task, cancel_if
from bootlake.read import remote
from bootlake.read.files import InputFile, is_url
from bootlake.schema import Row, make_id
from bootlake.wrappers.families import Family, Source

# What a parser says of each copy, under the same names.
_OF_PARSER = (
    *("run_id", "has_start", "timed_count", "flattened", "tail_bytes", "first_clock"),
    *("year", "year_from", "utc_offset_s", "zone_from"),
)


class _Read(NamedTuple):
    """A family whose excerpts are with its readers."""

    holder: Input
    opened: Opened
    continued: dict[str, Source]
    readers: list[Component]


def run_task(task: Task, stop: Event | None = None) -> list[Staged]:
    """One result, unless a strange file has tripped a parser: that must not cost the others."""
    try:
        return [_Worker(task, stop or Event()).run()]
    except (BootlakeError, CancelledError, MemoryError, OSError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        half = len(task.inputs) // 2
        if not half:
            return [_Worker(task, Event()).give_up(error)]
        halves = task.inputs[:half], task.inputs[half:]
        return [staged for own in halves for staged in run_task(task._replace(inputs=own), stop)]


class _Worker:
    def __init__(self, task: Task, stop: Event) -> None:
        self._task, self._options, self._stop = task, task.options, stop
        self._options_hash = make_id("o", task.options.settings())
        self._stagings: dict[Component, Staging] = {}
        self._batch: list[_Read] = []
        self._log_numbers = count()
        self._builds: dict[tuple[str, ...], Build] = {}
        self._folders: dict[str | None, Folder] = {}
        self._result = Staged({}, [], [], [], [], {})
        self._skipped, self._unread = Counter[str](), set[str]()  # by the input's path

    def run(self) -> Staged:
        inputs = self._task.inputs
        fetched: Iterable[list[InputFile]] = (each.files for each in inputs)
        if any(is_url(each.path) for each in inputs):
            fetched = remote.fetched_ahead(fetched)
        for holder, files in zip(inputs, fetched, strict=True):
            families = opening.opened(files, holder.live_path, holder.sidecars, self._options)
            with closing(families):
                for opened in families:
                    self._take(holder, opened)
        self._finish_batch()
        for component, staging in self._stagings.items():
            if staged := staging.close():
                self._result.runs[component.name] = staged
        return self._finished()

    def give_up(self, error: BaseException) -> Staged:
        (holder,) = self._task.inputs
        reason = f"bootlake could not parse it, which is a bug: {type(error).__name__}: {error}"
        self._refuse(holder, Family(list(map(Source, holder.files))), Refusal(reason, "failed"))
        return self._finished()

    def _finished(self) -> Staged:
        common = {"read_with": self._options.about_reading}
        self._result.inputs.extend(
            common
            | {"path": each.path, "signature": each.signature}
            | {"skipped_count": self._skipped[each.path], "failed": each.path in self._unread}
            for each in self._task.inputs
        )
        self._result.folders.extend(self._folders.values())
        return self._result

    def _take(self, holder: Input, opened: Opened) -> None:
        cancel_if(self._stop)
        family = opened.family
        family.build = self._build(opened.sidecars)  # now, while their archive is open
        if opened.refusal:
            self._refuse(holder, family, opened.refusal)
            return
        router = Router(family)
        try:
            read = _Read(holder, opened, self._continued(opened), [])
            if read.continued and self._is_known(opened):
                self._result.files.extend(_row(holder, source) for source in family.sources)
                self._add_reading(read, self._origin(opened), None)
            else:
                self._read(read, router)
        except InputError as error:
            refusal = opening.unreadable(family.newest.file, error, router.readers)
            self._refuse(holder, family, refusal)
        if sum(each.text_bytes for each in self._stagings.values()) >= self._options.batch_bytes:
            self._finish_batch()

    def _build(self, beside: sidecars.Sidecars) -> Build:
        key = tuple(file.path for file in beside.values())
        if key not in self._builds:
            build = self._builds[key] = sidecars.read(beside)
            self._result.warnings.update((path, (path, why)) for path, why in build.damage.items())
            if build.path is not None:
                given = self._options.labels_of(build.path + "/"), self._options.labels or None
                said = {n: Facts(x) for n, x in zip(OPTIONS, given, strict=True) if x is not None}
                self._folders.setdefault(build.path, Folder(build.path, {})).said |= (
                    build.said | said
                )
        return self._builds[key]

    def _continued(self, opened: Opened) -> dict[str, Source]:
        """For each stored source that one of the family's files starts with, that file."""
        if not (earlier := self._task.earlier.get(opened.live_path)):
            return {}
        return {
            source_id: source
            for source in opened.family.sources
            if source.content
            for digest in source.content.digests_of_starts(earlier.sizes)
            for source_id in earlier.source_ids.get(digest, ())
        }

    def _is_known(self, opened: Opened) -> bool:
        if self._options.force or not all(source.digest for source in opened.family.sources):
            return False
        origin = self._origin(opened)
        return (origin["family"], origin["read_with"]) in self._task.earlier[opened.live_path].known

    def _read(self, read: _Read, router: Router) -> None:
        holder, opened = read.holder, read.opened
        family, size, skip = opened.family, self._options.batch_bytes, self._options.skip
        if opened.fields and not self._read_fields(read, opened.fields):
            return
        for excerpt in family.excerpts(size, self._log_numbers, opening.is_wanted):
            cancel_if(self._stop)
            for component, own in router.routed(excerpt, opened.fields if read.readers else None):
                if component.name not in skip:
                    self._staging(component).add(family, own)
        file = family.newest.file
        readers = router.readers or [choosing.owner_of(file.path) or choosing.DEFAULT]
        if wanted := [each for each in (*readers, *read.readers) if each.name not in skip]:
            self._batch.append(read._replace(readers=wanted))
        else:
            self._refuse(holder, family, opening.left_out(file, readers[0]))

    def _read_fields(self, read: _Read, fields: FieldLog) -> bool:
        """Returns whether the family is to be read as a log too."""
        family, refusal = read.opened.family, None
        source, rows = family.newest, list[object]()
        if fields.name in self._options.skip:
            refusal = opening.left_out(source.file, fields)
        else:
            try:
                rows = fields.read(family)
            except InputError as error:
                refusal = opening.unreadable(source.file, error, [fields])
        if fields.lack and source.file.named and not (rows or refusal):
            refusal = None if opening.may_be_a_log(family) else Refusal(fields.lack)
        if rows:
            self._staging(fields).add_rows(family, rows)
            read.readers.append(fields)
        if opening.has_logs_too(family, fields) if rows or refusal else opening.has_logs(family):
            source.notes += [refusal.reason] if refusal and refusal.status != "skipped" else []
            return True
        if rows:
            self._batch.append(read)
        else:
            self._refuse(read.holder, family, refusal or opening.passed_by(source.file))
        return False

    def _staging(self, component: Component) -> Staging:
        if component not in self._stagings:
            self._stagings[component] = Staging(component, self._task, self._stop)
        return self._stagings[component]

    def _finish_batch(self) -> None:
        """A family counts as parsed if any component has found a run in it."""
        batch, self._batch = self._batch, []
        found: dict[Component, _Findings] = {}
        for component in COMPONENTS:
            families = [read.opened.family for read in batch if component in read.readers]
            if families or (component in self._stagings and self._stagings[component].text_bytes):
                found[component] = _Findings(self._staging(component).finish_batch(families))
        for read in batch:
            family = read.opened.family
            refusals = [found[each].refusals.get(family.newest.source_id) for each in read.readers]
            if refusals[0] and all(refusals):
                self._refuse(read.holder, family, refusals[0])
                if refusals[0].voids_runs:
                    self._add_reading(read, self._origin(read.opened), [])
            else:
                self._add_parsed(read, {each: found[each] for each in read.readers})

    def _add_parsed(self, read: _Read, found: "dict[Component, _Findings]") -> None:
        family, origin = read.opened.family, self._origin(read.opened)
        family.newest.notes += (x for own in found.values() for x in own.notes[origin["family"]])
        rows = {}
        for source in family.sources:
            outcome = {"status": "ok", "reason": "; ".join(source.notes) or None}
            counts = {"record_count": 0, "bare_count": 0, "bad_byte_count": source.bad_bytes}
            rows[source.source_id] = _row(read.holder, source) | outcome | counts
        self._result.files.extend(rows.values())
        self._add_reading(
            read, origin, [x for c, own in found.items() for x in own.copies(c, origin, rows)]
        )

    def _add_reading(self, read: _Read, origin: Origin, copies: list[Copy] | None) -> None:
        family = read.opened.family
        self._warn_of_overriding(origin, family.build)
        continued = {old: source.source_id for old, source in read.continued.items()}
        folder = self._folders.get(family.build.path)
        self._result.readings.append(Reading(read.holder.path, origin, folder, copies, continued))

    def _origin(self, opened: Opened) -> Origin:
        family, options = opened.family, self._options
        file, build = family.newest.file, family.build
        beside = build.labels.get("build"), build.date, build.finished_at, file.named
        older = (source.source_id for source in family.sources[:-1])
        return Origin(
            family=family.newest.source_id,
            path=file.path,
            name=file.name,
            live_path=opened.live_path,
            read_with=_hash(options.about_reading, *beside, *older),
            folder_id=None,
            labels=dict(options.labels) or None,
            path_labels=options.labels_of(file.path),
            options=self._options_hash,
            read_at=options.began_at,
        )

    def _warn_of_overriding(self, origin: Origin, build: Build) -> None:
        for key, value in (origin["path_labels"] or {}).items():
            if key not in self._options.labels and build.labels.get(key, value) != value:
                warning = (
                    f"a label pattern gives {key}={value}, which overrides the sidecar's "
                    f"{key}={build.labels[key]}; take that group out of the pattern to keep it"
                )
                self._result.warnings.setdefault(key, (origin["path"], warning))

    def _refuse(self, holder: Input, family: Family, refusal: Refusal) -> None:
        if damage := family.build.damage.get(family.newest.file.path):
            refusal = Refusal(damage)
        status = "failed" if refusal.status == "failed" else "skipped"
        self._skipped[holder.path] += len(family.sources) * (status == "skipped")
        # What was damaged on its way here can come whole next time, with the same size and time.
        if refusal.status != "skipped" or (damage and is_url(holder.path)):
            self._unread.add(holder.path)
        if refusal.listed:
            outcome = {
                "status": status,
                "reason": refusal.reason,
                "is_damaged": refusal.status == "damaged",
            }
            self._result.files.extend(_row(holder, each) | outcome for each in family.sources)


class _Findings:
    """What a parser has `Found` in a batch, by family."""

    def __init__(self, found: Found) -> None:
        self.refusals = found.refusals
        self.notes = defaultdict(list, found.notes.group_by("family").agg("note").iter_rows())
        self._runs = found.runs["family", "copy", *_OF_PARSER].rows_by_key("family")
        columns = "source_id", "bare_count", *Span._fields[3:]
        self._shares = found.shares["copy", *columns].rows_by_key("copy")

    def copies(self, component: Component, origin: Origin, rows: dict[str, Row]) -> list[Copy]:
        """Their records are counted in the `rows` of their sources."""
        copies = []
        for number, (parsed, *said) in enumerate(self._runs.get(origin["family"], ()), 1):
            spans = []
            for source_id, bare_count, *place in self._shares[parsed]:
                row = rows[source_id]
                spans.append(Span(source_id, row["bytes"], row["digest"], *place))
                row["record_count"] += spans[-1].record_count
                row["bare_count"] += bare_count
            own = dict(zip(_OF_PARSER, said, strict=True))
            copy = Copy(read_by=component.name, number=number, spans=spans, **own, **origin)
            copies.append(copy.with_events(parsed))
        return copies


@lru_cache(maxsize=64)
def _hash(*said: object) -> str:
    return make_id("w", repr(said))


def _row(holder: Input, source: Source) -> Row:
    """One with no `status` is of a file whose bytes are known."""
    file = source.file
    return {
        "source_id": source.source_id,
        "path": file.path,
        "bytes": file.size,
        "modified_at": file.modified_at,
        "digest": source.digest,
        "wrapper": source.wrapper,
        "input": holder.path,
    }
