"""Fetch builds from where a CI keeps them, each finished one once."""

import shutil
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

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
from bootlake.schema import INPUTS, SOURCES, make_id
from bootlake.store.transaction import Transaction

_NEWER_THAN = timedelta(days=30)
_AT_ONCE = 6
_BUILDS_IN_A_ROUND = 100  # are on disk together, and committed before the next are fetched


class Listing(NamedTuple):
    builds: list[Listed]
    since: datetime


class _Fetched(NamedTuple):
    build: Listed
    files: list[InputFile]
    is_finished: bool = False
    error: InputError | None = None


def listing(url: str, options: Options) -> Listing | None:
    """What a web address or a `gs://` URL names. None for a prefix that is not Prow's."""
    since = options.oldest(_NEWER_THAN)
    if not is_web(url):
        builds = prow_builds.listed(url)
        return None if builds is None else Listing(builds, since)
    try:
        client = web.Client(url, options.max_file_bytes)
    except ValueError as error:
        raise InputError(f"it is no valid URL: {cause(error)}") from error
    builds = zuul_builds.listed(url, client, since)
    one_file = Listed(shown(url), partial(_one_file, url, client))
    return Listing([one_file] if builds is None else builds, since)


def _one_file(url: str, client: web.Client) -> Contents:
    reply, path = client.get(url), shown(url)
    name, mtime_ns = (
        path.partition("?")[0].rpartition("/")[2],
        int(reply.modified_s or time.time()) * 10**9,
    )
    file = InputFile(path, name, 0, mtime_ns, lambda: reply.body, named=True)
    return Contents(path, [file], is_finished=False)


def rounds(
    transaction: Transaction,
    listings: Sequence[Listing],
    options: Options,
    tally: Tally,
    progress: Progress,
) -> Generator[list[InputFile]]:
    """The files of some builds at a time. The caller ingests them before it asks for more."""
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        due = _due(transaction, listings, options, tally, pool)
        for start in range(0, len(due), _BUILDS_IN_A_ROUND):
            # Workers on other machines can reach the store's stage, and no other folder.
            with tempfile.TemporaryDirectory(dir=transaction.stage) as folder:
                fetch, fetched = partial(_fetch, folder=Path(folder), options=options), []
                progress(start, len(due))
                for each in pool.map(fetch, due[start : start + _BUILDS_IN_A_ROUND]):
                    fetched.append(each)
                    progress(start + len(fetched), len(due))
                yield [file for each in fetched for file in each.files]
            _note_failures(transaction, fetched, tally)
            _mark_finished(transaction, fetched, options)
            transaction.commit()
    finally:
        pool.shutdown(cancel_futures=True)


def _due(
    transaction: Transaction,
    listings: Sequence[Listing],
    options: Options,
    tally: Tally,
    pool: ThreadPoolExecutor,
) -> list[Listed]:
    """The builds that are new enough, less those that have been fetched with these settings."""
    urls = [build.url for each in listings for build in each.builds]
    marks = transaction.lookup(INPUTS, "path", [] if options.force else urls)
    marks = marks.filter(signature=_mark(options))
    tally.add_fetched_before(marks)
    done, due = set(marks["path"]), dict[str, Listed]()
    for builds, since in listings:
        new = [build for build in builds if build.url not in done]
        due |= {build.url: build for build in _since(new, since, pool)}
    return list(due.values())


def _since(builds: list[Listed], since: datetime, pool: ThreadPoolExecutor) -> Iterator[Listed]:
    """Asking for a date can cost a request, so it stops at the first builds that are too old."""

    def is_new_enough(build: Listed) -> bool:
        with suppress(InputError, OSError):  # fetching it will fail too, and say so
            return ((build.started_at and build.started_at()) or since) >= since
        return True

    start = 0
    while wave := builds[start : start + min(max(start, 1), 2 * _AT_ONCE)]:
        answers = list(pool.map(is_new_enough, wave))
        yield from (build for build, is_new in zip(wave, answers, strict=True) if is_new)
        if not answers[-1]:
            return
        start += len(wave)


def _fetch(build: Listed, folder: Path, options: Options) -> _Fetched:
    """All of its logs or, if one fails, none: the others would pass for the whole cluster."""
    facts = [_saved(build.facts, folder, options)] if build.facts else []
    try:
        contents = build.contents()
        if build.started_at and not contents.is_finished:
            return _Fetched(build, [])
        chosen = choosing.of_build(contents.folder, contents.files, options.skip)
        files = [_saved(file, folder, options) for file in chosen]
    except InputError as error:
        return _Fetched(build, facts, error=error)
    except OSError as error:
        return _Fetched(build, facts, error=InputError(cause(error)))
    return _Fetched(build, facts + files, contents.is_finished)


def _saved(file: InputFile, folder: Path, options: Options) -> InputFile:
    if file.size > options.max_file_bytes and not file.path.endswith(sidecars.NAMES):
        raise InputError(f"{file.path} is {too_large(options.max_file_bytes)}")
    with file.open() as source, tempfile.NamedTemporaryFile(dir=folder, delete=False) as copy:
        shutil.copyfileobj(source, copy)
        return replace(file, size=copy.tell(), open=local.opener(copy.name))


def _note_failures(transaction: Transaction, fetched: list[_Fetched], tally: Tally) -> None:
    """Each is news every night, unless the server says that the file is gone."""
    ids = {each.build.url: make_id("s", each.build.url) for each in fetched}
    before = set(transaction.lookup(SOURCES, "source_id", ids.values())["path"])
    transaction.delete(SOURCES, "source_id", [ids[url] for url in before])
    rows, now = [], datetime.now(UTC).replace(tzinfo=None)
    for build, _, _, error in fetched:
        if error:
            is_gone = isinstance(error, web.StatusError) and error.is_gone
            reason = printable(str(error).removeprefix(f"{build.url} "))
            tally.add_failure(Failure(build.url, reason, known=is_gone and build.url in before))
            row = {"source_id": ids[build.url], "path": build.url, "reason": reason}
            rows.append(row | {"status": "failed", "ingested_at": now})
    transaction.upsert(SOURCES, SOURCES.frame(rows))


def _mark_finished(transaction: Transaction, fetched: list[_Fetched], options: Options) -> None:
    """A row among the inputs, with the runs that were found in the build."""
    paths = {file.path: each.build.url for each in fetched for file in each.files}
    inputs = transaction.lookup(INPUTS, "path", paths).explode("run_ids").drop_nulls("run_ids")
    run_ids = inputs.select(pl.col("path").replace(paths), "run_ids").rows_by_key("path")
    marks = [
        {
            "path": each.build.url,
            "signature": _mark(options),
            "time_options": options.about_reading,
            "run_ids": [run_id for (run_id,) in run_ids.get(each.build.url, [])],
            "skipped_count": 0,
            "failed": False,
        }
        for each in fetched
        if each.is_finished
    ]
    sources.write_inputs(transaction, INPUTS.frame(marks))


def _mark(options: Options) -> str:
    return make_id("f", options.settings())
