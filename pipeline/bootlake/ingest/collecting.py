"""Fetch builds from where a CI keeps them, each finished one once."""

import shutil
import tempfile
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from bootlake.ci import prow_builds, sidecars, zuul_builds
from bootlake.ci.listing import Contents, Listed
from bootlake.errors import InputError, cause
from bootlake.ingest import choosing, sources
from bootlake.ingest.options import Options
from bootlake.ingest.summary import Failure, Progress, Tally
from bootlake.read import local, web
from bootlake.read.content import too_large
from bootlake.read.files import InputFile, is_web, printable, shown
from bootlake.schema import INPUTS, SOURCES, make_id, utc_now
from bootlake.store.transaction import Transaction

T = TypeVar("T")
_PATIENCE_S = 0.2
_NEWER_THAN = timedelta(days=30)
_AT_ONCE = 6
_NEWEST = 3  # an old build among so many at the top of a listing has an odd id, and ends nothing
_BUILDS_IN_A_ROUND = 100  # are on disk together, and committed before the next are fetched


class Listing(NamedTuple):
    builds: list[Listed]
    since: datetime


class _Fetched(NamedTuple):
    build: Listed
    files: list[InputFile]
    contents: Contents | None = None
    error: InputError | OSError | None = None

    @property
    def is_final(self) -> bool:
        own = self.contents
        return own is not None and not own.is_running and not own.may_change


def listing(url: str, options: Options) -> Listing | None:
    """What a web address or a `gs://` URL names. None for a prefix that is not Prow's."""
    since = options.oldest(_NEWER_THAN)
    if not is_web(url):
        builds = prow_builds.listed(url)
        return None if builds is None else Listing(builds, since)
    client = web.Client(url, options.max_file_bytes)
    builds = zuul_builds.listed(url, client, since)
    one_file = Listed(shown(url), partial(_one_file, url, client))
    return Listing([one_file] if builds is None else builds, since)


def _one_file(url: str, client: web.Client) -> Contents:
    reply, path = client.get(url), shown(url)
    name = path.partition("?")[0].rpartition("/")[2]
    mtime_ns = int(reply.modified_s or time.time()) * 10**9
    file = InputFile(path, name, 0, mtime_ns, lambda: reply.body, named=True)
    return Contents(path, [file], may_change=True)


def rounds(
    transaction: Transaction,
    listings: Sequence[Listing],
    options: Options,
    tally: Tally,
    progress: Progress,
) -> Generator[list[InputFile]]:
    """The files of some builds at a time. The caller ingests them before it asks for more."""
    # Unlike an executor's, these threads do not make Ctrl-C wait for a server that hangs.
    with ThreadPool(_AT_ONCE) as pool:
        due = _due(transaction, listings, options, tally, pool)
        for start in range(0, len(due), _BUILDS_IN_A_ROUND):
            # Workers on other machines can reach the store's stage, and no other folder.
            with tempfile.TemporaryDirectory(
                dir=transaction.stage, ignore_cleanup_errors=True
            ) as folder:
                fetch, fetched = partial(_fetch, folder=Path(folder), options=options), []
                progress(start, len(due))
                for each in _results(pool, fetch, due[start : start + _BUILDS_IN_A_ROUND]):
                    fetched.append(each)
                    progress(start + len(fetched), len(due))
                yield [file for each in fetched for file in each.files]
            _note_problems(transaction, fetched, tally)
            _mark_finished(transaction, _without_held_back(fetched, tally), options)
            transaction.commit()


def _due(
    transaction: Transaction,
    listings: Sequence[Listing],
    options: Options,
    tally: Tally,
    pool: ThreadPool,
) -> list[Listed]:
    """The builds that are new enough, less those that have been fetched with these settings."""
    urls = [build.url for each in listings for build in each.builds]
    marks = transaction.lookup(INPUTS, "path", [] if options.force else urls)
    marks = marks.filter(signature=_mark(options))
    tally.add_fetched_before(marks)
    done, due = set(marks["path"]), dict[str, Listed]()
    for builds, since in listings:
        new = [build for build in builds if build.url not in done]
        due |= {build.url: build for build in _since(new, since, builds[:_NEWEST], pool)}
    return list(due.values())


def _since(
    builds: list[Listed], since: datetime, newest: list[Listed], pool: ThreadPool
) -> Iterator[Listed]:
    """Asking for a date can cost a request, so it stops at the first builds that are too old."""

    def is_new_enough(build: Listed) -> bool:
        with suppress(InputError, OSError):  # fetching it will fail too, and say so
            return ((build.started_at and build.started_at()) or since) >= since
        return True

    start = 0
    while wave := builds[start : start + min(max(start, 1), 2 * _AT_ONCE)]:
        answers = list(_results(pool, is_new_enough, wave))
        yield from (build for build, is_new in zip(wave, answers, strict=True) if is_new)
        if not answers[-1] and wave[-1] not in newest:
            return
        start += len(wave)


def _results(pool: ThreadPool, work: Callable[[Listed], T], builds: list[Listed]) -> Iterator[T]:
    """In order. With polars' handler for Ctrl-C, only a wait that times out lets it through."""
    for result in [pool.apply_async(work, [build]) for build in builds]:
        while not result.ready():
            result.wait(_PATIENCE_S)
        yield result.get()


def _fetch(build: Listed, folder: Path, options: Options) -> _Fetched:
    """All logs of its control plane or, if one fails, none: the rest would pass for the whole.

    Any other file costs only itself.
    """
    facts = [_saved(build.facts, folder, options)] if build.facts else []
    logs, has_facts = list[InputFile](), bool(facts)
    try:
        contents = build.contents()
        own = choosing.of_build(contents.folder, contents.files, options.skip, has_facts=has_facts)
        # Of a listed build that still runs it is enough to know that it does.
        is_running = build.started_at and contents.is_running
        for file in own:
            if file.path.endswith(sidecars.NAMES):
                facts.append(_saved(file, folder, options))
            elif not is_running:
                logs.append(_saved(file, folder, options))
        for file in () if is_running else choosing.extras(contents.files, own, options.skip):
            try:
                logs.append(_saved(file, folder, options))
            except (InputError, OSError) as error:
                warning = printable(f"{cause(error)}; the rest of the build is kept")
                contents = contents._replace(
                    warning=contents.warning or warning,
                    may_change=contents.may_change or not _is_gone(error),
                )
    except (InputError, OSError) as error:
        return _Fetched(build, facts, error=error)
    return _Fetched(build, facts + logs, contents)


def _is_gone(error: Exception) -> bool:
    return isinstance(error, FileNotFoundError) or getattr(error, "is_gone", False)


def _saved(file: InputFile, folder: Path, options: Options) -> InputFile:
    if file.size > options.max_file_bytes and not file.path.endswith(sidecars.NAMES):
        raise InputError(f"{file.path} is {too_large(options.max_file_bytes)}")
    with file.open() as source, tempfile.NamedTemporaryFile(dir=folder, delete=False) as copy:
        shutil.copyfileobj(source, copy)
        return replace(file, size=copy.tell(), open=local.opener(copy.name))


def _note_problems(transaction: Transaction, fetched: list[_Fetched], tally: Tally) -> None:
    """A failure is news every night, unless the server says that a listed build's file is gone."""
    ids = {each.build.url: make_id("s", each.build.url) for each in fetched}
    before = set(transaction.lookup(SOURCES, "source_id", ids.values())["path"])
    transaction.delete(SOURCES, "source_id", [ids[url] for url in before])
    rows, now = [], utc_now()
    for build, _, contents, error in fetched:
        row = {"source_id": ids[build.url], "path": build.url, "ingested_at": now}
        if error:
            reason = printable(cause(error).removeprefix(f"{build.url} "))
            is_known = _is_gone(error) and build.url in before and build.started_at is not None
            tally.add_failure(Failure(build.url, reason, is_known))
            rows.append(row | {"status": "failed", "reason": reason})
        elif contents and contents.warning:
            tally.add_warnings([(build.url, contents.warning)])
            rows += (
                [] if contents.files else [row | {"status": "skipped", "reason": contents.warning}]
            )
        elif contents and contents.has_expired:
            rows.append(row | {"status": "skipped"})
        elif contents and contents.is_running and build.started_at:
            tally.add_running_build()
    transaction.upsert(SOURCES, SOURCES.frame(rows))


def _without_held_back(fetched: list[_Fetched], tally: Tally) -> list[_Fetched]:
    return [each for each in fetched if tally.held_back.isdisjoint(f.path for f in each.files)]


def _mark_finished(transaction: Transaction, fetched: list[_Fetched], options: Options) -> None:
    """A row among the inputs, with the runs that were found in the build."""
    paths = {file.path: each.build.url for each in fetched for file in each.files}
    inputs = transaction.lookup(INPUTS, "path", paths).explode("run_ids").drop_nulls("run_ids")
    run_ids = inputs.select(pl.col("path").replace(paths), "run_ids").rows_by_key("path")
    marks = [
        {
            "path": each.build.url,
            "signature": _mark(options),
            "read_with": options.about_reading,
            "run_ids": [run_id for (run_id,) in run_ids.get(each.build.url, [])],
            "skipped_count": 0,
            "failed": False,
        }
        for each in fetched
        if each.is_final
    ]
    sources.write_inputs(transaction, INPUTS.frame(marks))


def _mark(options: Options) -> str:
    return make_id("f", options.settings())
