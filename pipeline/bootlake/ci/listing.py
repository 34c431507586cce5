"""The builds that lie on a CI's servers, before anything of them is fetched."""

import io
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from bootlake.errors import InputError
from bootlake.read.files import EPOCH, InputFile, shown

MOST_PAGES = 500
OLD_IN_A_ROW = 3  # so many builds that are too old end a listing: one may have an odd id or time
NEW_FOR = timedelta(hours=36)  # files can come late, so such a build gets a second night
# A server can say anything of a build, and that must cost only this build.
ODD_REPLY_ERRORS = (
    ValueError,
    TypeError,
    AttributeError,
    LookupError,
    OverflowError,
    RecursionError,
)


class Search(NamedTuple):
    """What a listing is asked for."""

    url: str
    since: datetime
    max_file_bytes: int
    only_newest: bool  # leaves out what a later patchset or attempt has replaced
    first_number: int | None = None  # the builds before this one have all been fetched


class Contents(NamedTuple):
    """What a build's folder holds. Opening a file fetches it."""

    folder: str
    files: list[InputFile]
    is_running: bool = False
    may_change: bool = False  # though it has ended, so it is to be fetched again
    warning: str | None = None
    has_expired: bool = False
    archives: Sequence[InputFile] = ()  # these are fetched whatever their names say
    url: str | None = None  # of the build, if the listing has it together with others


class Listed(NamedTuple):
    """A build or, on GitHub, a workflow's run with a build for each of its jobs."""

    url: str  # by which the store knows that it has been fetched
    contents: Callable[[], list[Contents]]
    # For one of a job's builds, which are listed from the newest on. None for one that was named.
    started_at: Callable[[], datetime | None] | None = None
    facts: InputFile | None = None  # a sidecar that the listing itself has given
    number: int | None = None  # which rises from build to build


class Listing(NamedTuple):
    builds: list[Listed]
    # So long after a build's start, no build with a lower number is expected to turn up any more.
    lag: timedelta = timedelta()


def in_memory(path: str, name: str, data: bytes, modified_at: datetime) -> InputFile:
    mtime_ns = round((modified_at - EPOCH).total_seconds()) * 10**9
    return InputFile(path, name, len(data), mtime_ns, lambda: io.BytesIO(data))


def with_ids(
    reply: Any, has_id: Callable[[dict[str, Any]], object], if_none: str
) -> list[dict[str, Any]]:
    """The entries of a list in an API's reply. One with no id costs only itself."""
    entries = reply if isinstance(reply, list) else ()
    found = [each for each in entries if isinstance(each, dict) and has_id(each)]
    if found or reply == []:
        return found
    raise InputError(if_none)


def ends_too_old(starts: Sequence[datetime | None], since: datetime) -> bool:
    last = [each for each in starts if each][-OLD_IN_A_ROW:]
    return len(last) == OLD_IN_A_ROW and max(last) < since


def too_many_pages(url: str) -> InputError:
    return InputError(
        f"{shown(url)} has more than {MOST_PAGES} pages of builds, the limit; "
        "narrow it with a filter, or with --newer-than"
    )
