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
from bootlake.schema import COPIES, FLAG, INPUTS, SOURCES, UNREAD, frame_of, utc_now
from bootlake.store.transaction import Transaction

EMPTY = "it is empty, though it had logs before; is it mounted?"
_LINK = "it has the same bytes as a file that was read with its rotated files"

source_id, run_ids = pl.col("source_id"), pl.col("run_ids")


def write(
    transaction: Transaction,
    staged: Staged,
    settlement: Settlement,
    links: Sequence[Copy],
    pruned: Collection[str],
) -> pl.DataFrame:
    """Returns the rows of the files, with `is_damaged`, and whether each has `failed_before`."""
    ids_in: dict[str, dict[str, None]] = {}
    for copy in settlement.copies:
        for span in copy.spans:
            own = ids_in.setdefault(span.source_id, {})
            if copy.run_id not in pruned:
                own[copy.run_id] = None
    rows = [
        row | {"run_ids": list(ids_in.get(row["source_id"], ())) or None}
        for row in staged.files
        if ids_in.get(row["source_id"], True)  # a file that has only pruned runs is left out
    ]
    files = frame_of(rows, {**SOURCES.schema, "is_damaged": FLAG})
    linked = {span.source_id for copy in links for span in copy.spans} - ids_in.keys()
    paths = {*files["path"], *(row["path"] for row in staged.inputs)}
    is_concerned = pl.col("path").is_in(list(paths)) | source_id.is_in(
        [*settlement.replaced_sources, *linked]
    )
    old = transaction.read(SOURCES, is_concerned)

    # A known file keeps its row. So does one that was read when it was named, and is now passed by.
    has_events = source_id.is_in(old.drop_nulls("run_ids")["source_id"].implode())
    is_known = pl.col("status").is_null() | (
        (pl.col("status") != "ok")
        & has_events
        & ~source_id.is_in(list(settlement.replaced_sources))
    )
    known, files = files.filter(is_known), files.filter(~is_known)
    # What a path held earlier keeps its row for as long as a copy lies in it.
    earlier = old.join(files, "source_id", "anti").update(
        known["source_id", "modified_at"], "source_id"
    )
    theirs = transaction.lookup(COPIES, "run_id", earlier["run_ids"].explode().drop_nulls())
    needed = {span["source_id"] for spans in theirs["spans"].to_list() for span in spans}
    needed |= {*known["source_id"], *linked}
    new = pl.concat([earlier.filter(source_id.is_in(list(needed))), SOURCES.conform(files)])
    is_link = source_id.is_in(list(linked))
    new = new.with_columns(
        run_ids=pl.when(~is_link).then(run_ids),
        status=pl.when(is_link).then(pl.lit("skipped")).otherwise("status"),
        reason=pl.when(is_link).then(pl.lit(_LINK)).otherwise("reason"),
    )
    same = new.drop("ingested_at").join(
        old, old.drop("ingested_at").columns, "left", nulls_equal=True
    )
    transaction.update(SOURCES, old, same.with_columns(pl.col("ingested_at").fill_null(utc_now())))

    # A folder that cannot be listed has no time, and is news for as long as it hides its logs.
    failed = old.filter(pl.col("modified_at") > EPOCH, status="failed")["source_id"]
    return files.filter(~is_link).with_columns(failed_before=source_id.is_in(failed.implode()))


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
