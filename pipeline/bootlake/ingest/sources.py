"""What the store remembers of files and inputs: those that were read, and those that were not."""

import os
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from urllib.parse import urlsplit

import polars as pl

from bootlake.ingest.copies import Copy, Settlement
from bootlake.ingest.summary import Failure
from bootlake.ingest.tasks import Staged
from bootlake.read.files import EPOCH, is_url, is_web, printable, shown
from bootlake.schema import COPIES, FLAG, INPUTS, LISTED, SOURCES, UNREAD, frame_of, utc_now
from bootlake.store.transaction import Transaction

EMPTY = "it is empty, though it had logs before; is it mounted?"
_LINK = "it has the same bytes as a file that was read with its rotated files"

source_id = pl.col("source_id")


def write(
    transaction: Transaction,
    staged: Staged,
    settlement: Settlement,
    links: Sequence[Copy],
    pruned: Collection[str],
) -> pl.DataFrame:
    """Returns the rows of the files, with `is_damaged`, and whether each has `failed_before`."""
    ids_in = _ids_in(staged, settlement, pruned)
    linked = {span.source_id for copy in links for span in copy.spans} - ids_in.keys()
    paths = [row["path"] for row in (*staged.files, *staged.inputs)]
    ids = [*ids_in, *linked, *settlement.replaced_sources]
    old = transaction.read(SOURCES, pl.col("path").is_in(paths) | source_id.is_in(ids))

    # What a path held earlier keeps its row for as long as a copy lies in it.
    theirs = transaction.lookup(COPIES, "run_id", old["run_ids"].explode().drop_nulls())
    needed = {span["source_id"] for spans in theirs["spans"].to_list() for span in spans}
    needed |= linked | ids_in.keys()
    rows = {row["source_id"]: row for row in old.to_dicts() if row["source_id"] in needed}
    news = []
    for row in staged.files:
        # A known file keeps its row. So does one that was read when named, and is now passed by.
        if row.get("status") == "ok" or (row.get("status") and row["source_id"] not in rows):
            rows[row["source_id"]] = row
            news.append(row["source_id"])
        elif row["source_id"] in rows:
            rows[row["source_id"]]["modified_at"] = row["modified_at"]
    for key, row in list(rows.items()):
        if key in linked:
            row |= {"status": "skipped", "reason": _LINK, "run_ids": None}
        elif ids_in.get(key):
            row["run_ids"] = ids_in[key]
        elif key in ids_in:  # all its runs are pruned
            del rows[key]

    new = frame_of(list(rows.values()), {**SOURCES.schema, "is_damaged": FLAG}).drop("ingested_at")
    same = [name for name in old.columns if name != "ingested_at"]
    new = new.join(old, same, "left", nulls_equal=True, maintain_order="left")
    transaction.update(SOURCES, old, new.with_columns(pl.col("ingested_at").fill_null(utc_now())))
    # A folder that cannot be listed has no time, and is news for as long as it hides its logs.
    failed = old.filter(pl.col("modified_at") > EPOCH, status="failed")["source_id"]
    new = new.filter(source_id.is_in(news))
    return new.with_columns(failed_before=source_id.is_in(failed.implode()))


def _ids_in(
    staged: Staged, settlement: Settlement, pruned: Collection[str]
) -> dict[str, list[str]]:
    """For each source at the live paths that were read, its runs that are not pruned."""
    live_paths = {reading.origin["live_path"] for reading in staged.readings}
    found: dict[str, dict[str, None]] = {}
    for copy in settlement.copies:
        for span in copy.spans if copy.live_path in live_paths else ():
            found.setdefault(span.source_id, {})[copy.run_id] = None
    return {key: [each for each in own if each not in pruned] for key, own in found.items()}


def write_inputs_of(
    transaction: Transaction, staged: Staged, copies: Iterable[Copy]
) -> pl.DataFrame:
    input_of = {reading.origin["family"]: reading.input for reading in staged.readings}
    ids_in: dict[str | None, list[str]] = {}
    for copy in copies:
        ids_in.setdefault(input_of.get(copy.family), []).append(copy.run_id)
    rows = INPUTS.frame([row | {"run_ids": ids_in.get(row["path"])} for row in staged.inputs])
    write_inputs(transaction, rows)
    return rows


def write_inputs(transaction: Transaction, inputs: pl.DataFrame) -> None:
    transaction.update(INPUTS, transaction.lookup(INPUTS, "path", inputs["path"]), inputs)


def address(path: str) -> str:
    return printable(shown(path) if is_url(path) else os.path.abspath(path))


def was_read(transaction: Transaction, path: str) -> bool:
    """Whether the store has had anything from there. A listing stands for all of its server."""
    if transaction.lookup(LISTED, "address", [address(path)]).height:
        return True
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
