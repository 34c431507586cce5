"""Fetch the builds that a CI has listed, each finished one once."""

import shutil
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from bootlake.ci import sidecars
from bootlake.ci.listing import ODD_REPLY_ERRORS, OLD_IN_A_ROW, Contents, Listed, ends_too_old
from bootlake.errors import InputError, cause
from bootlake.ingest import choosing, listings, sources
from bootlake.ingest.listings import Answer
from bootlake.ingest.options import Options
from bootlake.ingest.summary import Failure, Progress, Tally
from bootlake.read import local
from bootlake.read.content import READ_ERRORS, too_large
from bootlake.read.files import InputFile, printable
from bootlake.schema import INPUTS, SOURCES, make_id, utc_now
from bootlake.store.transaction import Transaction

T = TypeVar("T")
_PATIENCE_S = 0.2
_AT_ONCE = 6
_BUILDS_IN_A_ROUND = 100  # are on disk together, and committed before the next are fetched


class _Fetched(NamedTuple):
    listed: Listed
    files: list[InputFile]
    contents: Contents | None = None
    error: Exception | None = None

    @property
    def url(self) -> str:
        return (self.contents and self.contents.url) or self.listed.url

    @property
    def is_final(self) -> bool:
        own = self.contents
        return bool(own and not (self.error or own.is_running or own.may_change))


def rounds(
    transaction: Transaction,
    answers: Sequence[Answer],
    options: Options,
    tally: Tally,
    progress: Progress,
) -> Generator[list[InputFile]]:
    """The files of some builds at a time. The caller ingests them before it asks for more."""
    # Unlike an executor's, these threads do not make Ctrl-C wait for a server that hangs.
    with ThreadPool(_AT_ONCE) as pool:
        due = _due(transaction, answers, options, tally, pool)
        for start in range(0, len(due), _BUILDS_IN_A_ROUND):
            own, fetched = due[start : start + _BUILDS_IN_A_ROUND], list[_Fetched]()
            # Workers on other machines can reach the store's stage, and no other folder.
            with tempfile.TemporaryDirectory(
                dir=transaction.stage, ignore_cleanup_errors=True
            ) as folder:
                fetch = partial(_fetch, folder=Path(folder), options=options)
                progress(start, len(due))
                for done, builds in enumerate(_results(pool, fetch, own), start + 1):
                    fetched += builds
                    progress(done, len(due))
                yield [file for each in fetched for file in each.files]
            _note_problems(transaction, own, fetched, tally)
            _mark_finished(transaction, own, fetched, options, tally)
            transaction.commit()


def _due(
    transaction: Transaction,
    answers: Sequence[Answer],
    options: Options,
    tally: Tally,
    pool: ThreadPool,
) -> list[Listed]:
    """The builds that are new enough, less those that have been fetched with these settings."""
    due, admitted = dict[str, Listed](), set[str]()
    for answer in answers:
        since = answer.search.since
        known = {row["url"]: row["started_at"] for row in answer.earlier}
        starts = _starts(answer.listing.builds, since, known, pool)
        listings.keep(transaction, answer, starts, options.began_at)
        due |= {x.url: x for x in answer.listing.builds if starts.get(x.url, datetime.min) >= since}
        admitted.update(row["url"] for row in answer.unasked if row["started_at"] >= since)
    marks = transaction.lookup(INPUTS, "path", [] if options.force else [*due, *admitted])
    marks = marks.filter(signature=listings.mark(options))
    tally.add_fetched_before(marks)
    done = set(marks["path"])
    return [build for url, build in due.items() if url not in done]


def _starts(
    builds: list[Listed], since: datetime, known: Mapping[str, datetime], pool: ThreadPool
) -> dict[str, datetime]:
    """By URL, up to the first builds that are too old: asking for a date can cost a request.

    A build with no date counts from when it was first listed.
    """

    def start_of(build: Listed) -> datetime | None:
        with suppress(
            InputError, *READ_ERRORS, *ODD_REPLY_ERRORS
        ):  # fetching it will fail too, and say so
            return known.get(build.url) or (build.started_at() if build.started_at else None)
        return None

    starts, now = list[datetime | None](), utc_now()
    while len(starts) < len(builds) and not ends_too_old(starts, since):
        size = min(max(len(starts), OLD_IN_A_ROW), 2 * _AT_ONCE)
        starts += _results(pool, start_of, builds[len(starts) : len(starts) + size])
    return {x.url: min(start or now, now) for x, start in zip(builds, starts, strict=False)}


def _results(pool: ThreadPool, work: Callable[[Listed], T], builds: list[Listed]) -> Iterator[T]:
    """In order. With polars' handler for Ctrl-C, only a wait that times out lets it through."""
    for result in [pool.apply_async(work, [build]) for build in builds]:
        while not result.ready():
            result.wait(_PATIENCE_S)
        yield result.get()


def _fetch(listed: Listed, folder: Path, options: Options) -> list[_Fetched]:
    facts = [_saved(listed.facts, folder, options)] if listed.facts else []
    try:
        builds = listed.contents()
    except (InputError, *READ_ERRORS) as error:
        return [_Fetched(listed, facts, error=error)]
    except ODD_REPLY_ERRORS as error:
        odd = InputError(f"what the server says of it cannot be understood ({cause(error)})")
        return [_Fetched(listed, facts, error=odd)]
    return [_fetch_build(listed, each, list(facts), folder, options) for each in builds]


def _fetch_build(
    listed: Listed, contents: Contents, facts: list[InputFile], folder: Path, options: Options
) -> _Fetched:
    """All logs of its control plane or, if one fails, none: the rest would pass for the whole.

    Any other file costs only itself.
    """
    logs = list[InputFile]()
    own = choosing.of_build(contents.folder, contents.files, options.skip, has_facts=bool(facts))
    # Of a listed build that still runs it is enough to know that it does.
    is_running = listed.started_at and contents.is_running
    try:
        for file in (*own, *contents.archives):
            if file.path.endswith(sidecars.NAMES):
                facts.append(_saved(file, folder, options))
            elif not is_running:
                logs.append(_saved(file, folder, options))
    except (InputError, OSError) as error:
        return _Fetched(listed, facts, contents, error)
    for file in () if is_running else choosing.extras(contents.files, own, options.skip):
        try:
            logs.append(_saved(file, folder, options))
        except (InputError, OSError) as error:
            warning = printable(f"{cause(error)}; the rest of the build is kept")
            contents = contents._replace(
                warning=contents.warning or warning,
                may_change=contents.may_change or not _is_gone(error),
            )
    return _Fetched(listed, facts + logs, contents)


def _is_gone(error: Exception) -> bool:
    return isinstance(error, FileNotFoundError) or getattr(error, "is_gone", False)


def _saved(file: InputFile, folder: Path, options: Options) -> InputFile:
    if file.size > options.max_file_bytes and not file.path.endswith(sidecars.NAMES):
        raise InputError(f"{file.path} is {too_large(options.max_file_bytes)}")
    with file.open() as source, tempfile.NamedTemporaryFile(dir=folder, delete=False) as copy:
        shutil.copyfileobj(source, copy)
        return replace(file, size=copy.tell(), open=local.opener(copy.name))


def _note_problems(
    transaction: Transaction, asked: list[Listed], fetched: list[_Fetched], tally: Tally
) -> None:
    """A failure is news every night, unless the server says that a listed build's file is gone."""
    urls = [each.url for each in asked] + [each.url for each in fetched]
    ids = {url: make_id("s", url) for url in urls}
    before = set(transaction.lookup(SOURCES, "source_id", ids.values())["path"])
    transaction.delete(SOURCES, "source_id", [ids[url] for url in before])
    rows, now = [], utc_now()
    for each in fetched:
        url, (listed, _, contents, error) = each.url, each
        row = {"source_id": ids[url], "path": url, "ingested_at": now}
        if error:
            reason = printable(cause(error).removeprefix(f"{url} "))
            is_known = _is_gone(error) and url in before and listed.started_at is not None
            tally.add_failure(Failure(url, reason, is_known))
            rows.append(row | {"status": "failed", "reason": reason})
        elif contents and contents.warning:
            tally.add_warnings([(url, contents.warning)])
            rows += (
                [] if contents.files else [row | {"status": "skipped", "reason": contents.warning}]
            )
        elif contents and contents.has_expired:
            rows.append(row | {"status": "skipped"})
        elif contents and contents.is_running and listed.started_at:
            tally.add_running_build()
    transaction.upsert(SOURCES, SOURCES.frame(rows))


def _mark_finished(
    transaction: Transaction,
    asked: list[Listed],
    fetched: list[_Fetched],
    options: Options,
    tally: Tally,
) -> None:
    """A row among the inputs, with the runs that were found, once all has been read."""
    paths = {file.path: each.listed.url for each in fetched for file in each.files}
    inputs = transaction.lookup(INPUTS, "path", paths)
    unread = {*inputs.filter("failed")["path"], *tally.held_back.intersection(paths)}
    unfinished = {paths[path] for path in unread}
    unfinished.update(each.listed.url for each in fetched if not each.is_final)
    inputs = inputs.explode("run_ids").drop_nulls("run_ids")
    run_ids = inputs.select(pl.col("path").replace(paths), "run_ids").rows_by_key("path")
    marks = [
        {
            "path": listed.url,
            "signature": listings.mark(options),
            "read_with": options.about_reading,
            "run_ids": [run_id for (run_id,) in run_ids.get(listed.url, [])],
            "skipped_count": 0,
            "failed": False,
            "build_count": sum(each.listed is listed for each in fetched),
        }
        for listed in asked
        if listed.url not in unfinished
    ]
    sources.write_inputs(transaction, INPUTS.frame(marks))
