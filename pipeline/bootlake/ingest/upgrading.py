"""An older release may have cut the same bytes into other runs. Reading them again replaces those.

A run is replaced only if all its files have just been read again, so no line is lost.
"""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.ingest.evidence import BY_HAND
from bootlake.ingest.options import READER, Options
from bootlake.ingest.tasks import Input, signature
from bootlake.read.content import CHUNK_BYTES
from bootlake.read.files import InputFile
from bootlake.schema import COPIES, INPUTS, RUNS, SOURCES
from bootlake.store.transaction import Transaction

_IS_OLD = ~pl.col("time_options").str.starts_with(f"{READER} ")
_QUARTER_HOUR_US = 900_000_000

run_id = pl.col("run_id")


class Earlier(NamedTuple):
    """What an older release has read at the paths of this ingest."""

    grown: dict[str, str]  # for a path, the `source_id` of the bytes with which it still starts
    with_pruned: set[str]  # the signatures of the unchanged inputs that had a run pruned


def earlier(transaction: Transaction, inputs: Sequence[Input], options: Options) -> Earlier | None:
    """None if there is nothing to read, or nothing in the store is of an older release."""
    if not inputs or transaction.read(INPUTS, _IS_OLD).is_empty():
        return None
    files = {file.path: file for each in inputs for file in each.files}
    old = transaction.lookup(INPUTS, "path", files).filter(_IS_OLD)
    sources = transaction.lookup(SOURCES, "path", old["path"]).drop_nulls("digest")
    grown = {
        path: source_id
        for path, source_id, size, digest in sources["path", "source_id", "bytes", "digest"].rows()
        if size < files[path].size and _digest_of_start(files[path], size) == digest
    }
    # A pruned run leaves nothing but its id, so only an input's signature shows where it was.
    pruned = transaction.lookup(COPIES, "run_id", old["run_ids"].explode()).filter("pruned")
    old = old.explode("run_ids").filter(pl.col("run_ids").is_in(pruned["run_id"].implode()))
    signatures = set(old["signature"])
    with_pruned = {
        each.signature
        for about_reading in set(old["time_options"])
        for each in inputs
        for files in (each.files, *([file] for file in each.files))  # it may not have joined them
        if signature(files, each.sidecars, options.settings(about_reading)) in signatures
    }
    return Earlier(grown, with_pruned)


def _digest_of_start(file: InputFile, size: int) -> str:
    digest = hashlib.sha256()
    with suppress(OSError), file.open() as opened:
        while size and (chunk := opened.read(min(size, CHUNK_BYTES))):
            digest.update(chunk)
            size -= len(chunk)
    return digest.hexdigest()


class Replacement:
    """The runs that an older release made of a task's files. Make it before these are settled."""

    def __init__(
        self, transaction: Transaction, files: pl.DataFrame, before: Earlier, skip: Collection[str]
    ) -> None:
        self._transaction, files = transaction, files.filter("is_understood")
        arrived = files["run_ids"].explode().drop_nulls().unique()
        read_again = _read_again(transaction, files, before)
        old = _old_copies(transaction, read_again, skip)
        self.outdated = old["run_id"]
        self.phantoms = self.outdated.filter(~self.outdated.is_in(arrived.implode()))
        self._labels = self._set_labels(old)
        self._maybe_pruned = self._beside_pruned(files, before)
        if self._labels.height or len(self._maybe_pruned):
            known = transaction.lookup(COPIES, "run_id", arrived)["run_id"]
            self._new = arrived.filter(~arrived.is_in(known.implode())).implode()
            pairs = read_again.select("heir", run_id="run_ids").explode("heir").explode("run_id")
            self._pairs = (
                pairs.join(old, "run_id", "semi")
                .drop_nulls()
                .filter(
                    run_id.is_in(self._labels["run_id"].implode())
                    | pl.col("heir").is_in(self._maybe_pruned.implode())
                )
            )
            self._old_records = self._records(self._pairs["run_id"])

    def inherited_labels(self) -> list[tuple[str, str, str]]:
        """Run, key and value, for each that has taken records of a run with a label set by hand."""
        if self._labels.is_empty():
            return []
        is_phantom = run_id.is_in(self.phantoms.implode())
        heirs = self._heirs.filter(is_phantom | pl.col("heir").is_in(self._new))
        labels = heirs.join(self._labels, "run_id").select(run_id="heir", key="key", value="value")
        return (
            labels.join(self._labels.filter(~is_phantom), ["run_id", "key"], "anti")
            .sort(pl.all())
            .rows()
        )

    def heirs_of_pruned(self) -> pl.Series:
        """The new runs that are of no stored run's records, where a run had been pruned."""
        found = self._maybe_pruned
        if found.is_empty():
            return found
        return found.filter(found.is_in(self._new) & ~found.is_in(self._heirs["heir"].implode()))

    def _beside_pruned(self, files: pl.DataFrame, before: Earlier) -> pl.Series:
        """The runs of the files from which one was pruned. A file that gave none is not such."""
        files = files.filter(pl.col("input").is_in(before.with_pruned))
        sources = self._transaction.lookup(SOURCES, "path", files["path"])
        files = files.join(sources.filter(pl.col("run_ids").is_null()), "path", "anti")
        return files["run_ids"].explode().drop_nulls().unique()

    def _set_labels(self, copies: pl.DataFrame) -> pl.DataFrame:
        """`run_id`, `key` and `value` of the labels that `store label` has set."""
        origins = copies.select("run_id", entry=pl.col("label_origins").map.entries())
        keys = origins.explode("entry").unnest("entry").filter(value=BY_HAND).drop("value")
        runs = self._transaction.lookup(RUNS, "run_id", keys["run_id"])
        return keys.join(runs, "run_id").select(
            "run_id", "key", value=pl.col("labels").map.get(pl.col("key"))
        )

    @cached_property
    def _heirs(self) -> pl.DataFrame:
        """`run_id` and `heir`: an old run, and another of its files that has records of it now."""
        new = self._records(self._pairs["heir"]).rename({"run_id": "heir"})
        shared = self._pairs.join(self._old_records, "run_id").join(new, ["heir", "time"], "semi")
        return shared.select("run_id", "heir").unique().filter(run_id != pl.col("heir"))

    def _records(self, run_ids: pl.Series) -> pl.DataFrame:
        """Each is known by what no change of year or zone can alter in its time."""
        return pl.concat(
            self._transaction.lookup(each.events, each.id_column, run_ids).select(
                run_id=each.id_column, time=pl.col(each.time_column).dt.epoch() % _QUARTER_HOUR_US
            )
            for each in COMPONENTS
        )


def _read_again(transaction: Transaction, files: pl.DataFrame, before: Earlier) -> pl.DataFrame:
    """The stored sources whose bytes are in these files. `heir` lists the runs found there now."""
    # What has made a grown file fail may be new, and its old runs right.
    grown = pl.when(pl.col("status") == "ok").then(pl.col("path").replace(before.grown))
    new = files.select("digest", heir="run_ids", source_id=grown)
    keys = ("digest", "source_id")
    is_read = pl.any_horizontal(pl.col(key).is_in(new[key].implode()) for key in keys)
    sources = transaction.read(SOURCES, is_read)
    return pl.concat(sources.join(new.select(key, "heir"), key) for key in keys)


def _old_copies(
    transaction: Transaction, sources: pl.DataFrame, skip: Collection[str]
) -> pl.DataFrame:
    """The rows of `_copies` that an older release has made of these sources, and of no other."""
    copies = transaction.lookup(COPIES, "run_id", sources["run_ids"].explode().drop_nulls())
    is_read = pl.element().is_in(sources["source_id"].implode())
    copies = copies.filter(~pl.col("pruned"), pl.col("source_ids").list.eval(is_read).list.all())
    copies = copies.with_columns(input=pl.col("path").str.split("!/").list.first())
    inputs = transaction.lookup(INPUTS, "path", copies["input"]).filter(_IS_OLD)
    copies = copies.filter(pl.col("input").is_in(inputs["path"].implode()))
    for each in (each for each in COMPONENTS if each.name in skip):
        left_alone = transaction.lookup(each.runs, each.id_column, copies["run_id"])
        copies = copies.filter(
            ~run_id.is_in(left_alone.filter(each.is_own)[each.id_column].implode())
        )
    return copies
