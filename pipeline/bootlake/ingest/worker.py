"""The one function that workers run: files in, staged parts out."""

from collections.abc import Iterable
from contextlib import closing
from itertools import count
from threading import Event

import polars as pl

from bootlake.ci import sidecars
from bootlake.ci.build import Build
from bootlake.components import COMPONENTS
from bootlake.components.component import Component, Refusal
from bootlake.errors import InputError
from bootlake.ingest import known_files, opening, routing
from bootlake.ingest.ledger import Ledger, input_rows
from bootlake.ingest.opening import Opened
from bootlake.ingest.routing import Router
from bootlake.ingest.staging import Staging
from bootlake.ingest.tasks import Input, Staged, Task, cancel_if
from bootlake.read import remote
from bootlake.read.files import InputFile, is_url
from bootlake.wrappers.families import Family, Source

_PARSER_FAULTS = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    ValueError,
    OverflowError,
)


def run_task(task: Task, stop: Event | None = None) -> list[Staged]:
    """One result, unless a strange file has tripped a parser: that must not cost the others."""
    try:
        return [_Worker(task, stop or Event()).run()]
    except _PARSER_FAULTS as error:
        half = len(task.inputs) // 2
        if not half:
            return [_given_up(task, error)]
        halves = task.inputs[:half], task.inputs[half:]
        return [staged for own in halves for staged in run_task(task._replace(inputs=own), stop)]


def _given_up(task: Task, error: BaseException) -> Staged:
    (holder,), ledger = task.inputs, Ledger(task.options)
    reason = f"bootlake could not parse it, which is a bug: {type(error).__name__}: {error}"
    ledger.add_refused(holder, Family(list(map(Source, holder.files))), Refusal(reason, "failed"))
    files = ledger.files()
    inputs = input_rows(task.inputs, files, task.options)
    return Staged({}, files, ledger.labels(), inputs, ledger.builds())


class _Worker:
    def __init__(self, task: Task, stop: Event) -> None:
        self._task, self._options, self._stop = task, task.options, stop
        self._ledger = Ledger(task.options)
        self._stagings: dict[Component, Staging] = {}
        self._batch: list[tuple[Input, Family, list[Component]]] = []  # with its readers
        self._builds: dict[tuple[str, ...], Build] = {}
        self._log_numbers = count()

    def run(self) -> Staged:
        inputs = self._task.inputs
        fetched: Iterable[list[InputFile]] = (each.files for each in inputs)
        if any(is_url(each.files[0].path) for each in inputs):
            fetched = remote.fetched_ahead(fetched)
        for holder, files in zip(inputs, fetched, strict=True):
            families = opening.opened(files, holder.sidecars, self._options)
            with closing(families):
                for opened in families:
                    self._take(holder, opened)
        self._finish_batch()
        closed = {component.name: staging.close() for component, staging in self._stagings.items()}
        runs = {name: own for name, own in closed.items() if own}
        rows = self._ledger.files()
        remembered = input_rows(inputs, rows, self._options)
        return Staged(runs, rows, self._ledger.labels(), remembered, self._ledger.builds())

    def _take(self, holder: Input, opened: Opened) -> None:
        cancel_if(self._stop)
        family = opened.family
        family.build = self._build(opened.sidecars)  # now, while their archive is open
        if opened.refusal:
            self._ledger.add_refused(holder, family, opened.refusal)
            return
        router = Router(family)
        try:
            if known := known_files.match(family, self._task.known):
                self._ledger.add_known(holder, family, known)
                return
            self._read(holder, family, router)
        except InputError as error:
            refusal = opening.unreadable(family.newest.file, error, router.readers)
            self._ledger.add_refused(holder, family, refusal)
        if sum(each.text_bytes for each in self._stagings.values()) >= self._options.batch_bytes:
            self._finish_batch()

    def _read(self, holder: Input, family: Family, router: Router) -> None:
        size, skip = self._options.batch_bytes, self._options.skip
        for excerpt in family.excerpts(size, self._log_numbers, routing.is_wanted):
            cancel_if(self._stop)
            for component, own in router.routed(excerpt):
                if component.name not in skip:
                    self._staging(component).add(family, own)
        readers = router.readers or [routing.owner_of(family.newest.file.path) or routing.DEFAULT]
        if wanted := [each for each in readers if each.name not in skip]:
            self._batch.append((holder, family, wanted))
        else:
            refusal = opening.left_out(family.newest.file, readers[0])
            self._ledger.add_refused(holder, family, refusal)

    def _staging(self, component: Component) -> Staging:
        if component not in self._stagings:
            self._stagings[component] = Staging(component, self._task, self._stop)
        return self._stagings[component]

    def _finish_batch(self) -> None:
        """A family counts as parsed if any component has found a run in it."""
        batch, self._batch = self._batch, []
        refusals = {}
        for component in COMPONENTS:
            families = [family for _, family, readers in batch if component in readers]
            if families or (component in self._stagings and self._stagings[component].text_bytes):
                found = self._staging(component).finish_batch(families)
                self._ledger.add_found(found)
                refusals[component] = found.refusals
        for holder, family, readers in batch:
            key = family.newest.source_id
            own = [refusals[each][key] for each in readers if key in refusals[each]]
            if len(own) == len(readers):
                self._ledger.add_refused(holder, family, own[0])
            else:
                self._ledger.add_parsed(holder, family)

    def _build(self, beside: sidecars.Sidecars) -> Build:
        key = tuple(file.path for file in beside.values())
        if key not in self._builds:
            self._builds[key] = sidecars.read(beside)
            self._ledger.add_build(self._builds[key])
        return self._builds[key]
