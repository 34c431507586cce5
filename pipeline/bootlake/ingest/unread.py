"""Remember the inputs that could not be read, so that every later verdict can name them."""

import os
from collections.abc import Collection, Iterable
from datetime import datetime
from urllib.parse import urlsplit

import polars as pl

from bootlake.ingest.summary import Failure
from bootlake.read.files import is_url, is_web, printable, shown
from bootlake.schema import INPUTS, SOURCES, UNREAD, utc_now
from bootlake.store.transaction import Transaction

EMPTY = "it is empty, though it had logs before; is it mounted?"


def address(path: str) -> str:
    return printable(shown(path) if is_url(path) else os.path.abspath(path))


def was_read(transaction: Transaction, path: str) -> bool:
    """Whether the store has had anything from there. A listing stands for all of its server."""
    root = address(path).rstrip("/")
    root = "{}://{}".format(*urlsplit(root)) if is_web(root) else root
    is_below = (pl.col("path") == root) | pl.col("path").str.starts_with(f"{root}/")
    return not transaction.read(INPUTS, is_below, pl.col("path")).is_empty()


def note_ingest(transaction: Transaction, paths: Iterable[str], failed: list[Failure]) -> None:
    """Of the paths that an ingest was given. One that has never worked is taken for a typo."""
    transaction.delete(UNREAD, "path", {address(path) for path in paths})
    lost = [each for each in failed if was_read(transaction, each.path)]
    _add(transaction, lost, utc_now(), is_of_nightly=False)


def note_night(transaction: Transaction, failed: Collection[Failure], end: datetime) -> None:
    """These replace the last night's. A file that is known to be bad is news for one night."""
    known = {address(each.path) for each in failed if each.known}
    stays = pl.col("path").is_in(list(known)) & (pl.col("failed_at").dt.date() == end.date())
    outdated = transaction.read(UNREAD, pl.col("is_of_nightly") & ~stays)
    transaction.delete(UNREAD, "path", outdated["path"])
    _add(transaction, [each for each in failed if not each.known], end, is_of_nightly=True)


def _add(
    transaction: Transaction, failed: Iterable[Failure], time: datetime, *, is_of_nightly: bool
) -> None:
    common = {"failed_at": time, "is_of_nightly": is_of_nightly}
    rows = [{"path": address(each.path), "reason": each.reason} | common for each in failed]
    sources = transaction.lookup(SOURCES, "path", [row["path"] for row in rows])
    is_source = pl.col("path").is_in(sources.filter(status="failed")["path"].implode())
    transaction.upsert(UNREAD, UNREAD.frame(rows).with_columns(is_source=is_source))
