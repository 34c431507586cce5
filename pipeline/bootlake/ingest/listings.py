"""Ask a CI for its builds, from the first on that is not yet fetched."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from bootlake.ci import github_builds, prow_builds, zuul_builds
from bootlake.ci.listing import Contents, Listed, Listing, Search
from bootlake.errors import StoreError
from bootlake.ingest import sources
from bootlake.ingest.options import Options
from bootlake.read import web
from bootlake.read.files import EPOCH, InputFile, is_web, shown
from bootlake.schema import INPUTS, LISTED, Row, make_id
from bootlake.store.layout import Layout
from bootlake.store.manifest import Manifest
from bootlake.store.reading import consistently
from bootlake.store.transaction import Transaction

_NEWER_THAN = timedelta(days=30)


class Answer(NamedTuple):
    """What a CI has listed now, and what it had listed before."""

    address: str
    listing: Listing
    search: Search
    earlier: list[Row]  # of `_listed`

    @property
    def unasked(self) -> list[Row]:
        """The earlier builds that were left out now, as they have all been fetched."""
        numbers, first = {build.number for build in self.listing.builds}, self.search.first_number
        return [
            row
            for row in self.earlier
            if int(row["number"]) < (first or 0) and int(row["number"]) not in numbers
        ]


def ask(url: str, layout: Layout, options: Options) -> Answer | None:
    """None for a prefix of a bucket that is not Prow's."""
    # A prefix in S3 has no default: it may be a team's own archive of a job.
    since = max(options.oldest(timedelta.max if url.startswith("s3") else _NEWER_THAN), EPOCH)
    address = sources.address(url)
    earlier, fetched = _earlier(layout, address, since, options)
    first = _first(earlier, fetched, since)
    search = Search(prow_builds.in_bucket(url), since, options.max_file_bytes, options.only_newest)
    if first:
        shorter = search._replace(first_number=int(first["number"]))
        listing = _listing(shorter)
        if listing and any(build.url == first["url"] for build in listing.builds):
            return Answer(address, listing, shorter, earlier)
        earlier = []  # the CI has lost that build, and may count anew
    listing = _listing(search)
    return listing and Answer(address, listing, search, earlier)


def mark(options: Options) -> str:
    """The `signature` of a build that has been fetched with these options."""
    return make_id("f", options.settings())


def keep(
    transaction: Transaction, answer: Answer, starts: Mapping[str, datetime], asked_at: datetime
) -> None:
    """`starts` has the builds that were looked at, by URL."""
    since, first = answer.search.since, answer.search.first_number
    for row in answer.earlier:
        if int(row["number"]) == first and row["started_at"] >= since:  # so there is no gap
            since = row["since"]
    rows = [
        {
            "url": build.url,
            "number": str(build.number),
            "started_at": starts[build.url],
            "is_settled": not answer.listing.lag
            or starts[build.url] + answer.listing.lag <= asked_at,
        }
        for build in answer.listing.builds
        if build.number and build.url in starts
    ]
    own = {"address": answer.address, "since": since}
    new = LISTED.frame([row | own for row in (*rows, *answer.unasked)]).unique("url")
    transaction.update(LISTED, transaction.lookup(LISTED, "address", [answer.address]), new)


def _earlier(
    layout: Layout, address: str, since: datetime, options: Options
) -> tuple[list[Row], set[str]]:
    """What the address has listed, and which of that is fetched. No lock is held meanwhile."""

    def read(tree: Path, manifest: Manifest) -> tuple[list[Row], set[str]]:
        store = Transaction(layout, layout.stage, (tree, manifest), dry_run=True)
        rows = store.lookup(LISTED, "address", [address], pl.col("since") <= since)
        marks = store.lookup(INPUTS, "path", rows["url"], pl.col("signature") == mark(options))
        return rows.to_dicts(), set(marks["path"])

    with suppress(StoreError, OSError):  # then all is listed, and the ingest says what is amiss
        if not options.force and layout.snapshot():
            return consistently(layout, read)
    return [], set()


def _first(earlier: list[Row], fetched: set[str], since: datetime) -> Row | None:
    """The last settled build, or an earlier one that was running or could not be fetched."""
    if not (settled := [row for row in earlier if row["is_settled"]]):
        return None
    last = max(settled, key=lambda row: (row["started_at"], int(row["number"])))
    due = (row for row in earlier if row["started_at"] >= since and row["url"] not in fetched)
    return min((last, *due), key=lambda row: int(row["number"]))


def _listing(search: Search) -> Listing | None:
    if not is_web(search.url):
        return prow_builds.listing(search)
    listing = github_builds.listing(search) or zuul_builds.listing(search)
    return listing or Listing([Listed(shown(search.url), partial(_one_file, search))])


def _one_file(search: Search) -> list[Contents]:
    reply, path = web.Client(search.url, search.max_file_bytes).get(search.url), shown(search.url)
    name = path.partition("?")[0].rpartition("/")[2]
    mtime_ns = int(reply.modified_s or time.time()) * 10**9
    file = InputFile(path, name, 0, mtime_ns, lambda: reply.body, named=True)
    return [Contents(path, [file], may_change=True)]
