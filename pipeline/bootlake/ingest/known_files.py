"""A file with the bytes of one that has been parsed need not be parsed again."""

from collections.abc import Mapping

import polars as pl

from bootlake.components import COMPONENTS
from bootlake.ingest.options import Options
from bootlake.ingest.tasks import Input, KnownFile
from bootlake.read.files import date_in
from bootlake.schema import INPUTS, SOURCES
from bootlake.store.transaction import Transaction
from bootlake.wrappers.families import Family

_GUESSES = ["path", "sidecar", "mtime"]


def by_size_and_digest(
    transaction: Transaction, inputs: list[Input], options: Options
) -> dict[int, dict[str, KnownFile]]:
    """The files that have the size of an input, and were read alone, with the same options."""
    sources = transaction.lookup(SOURCES, "bytes", {each.size for each in inputs})
    # The same last words with no record can be those of any number of failed starts.
    sources = sources.filter(pl.col("record_count") > 0, status="ok")
    if sources.is_empty():
        return {}
    alike = transaction.lookup(INPUTS, "path", sources["path"]).filter(
        pl.col("time_options") == options.about_reading, pl.col("family_digests").is_null()
    )
    guessed = {
        run_id
        for each in COMPONENTS
        for run_id in transaction.lookup(each.runs, "year_from", _GUESSES)[each.id_column]
    }
    known: dict[int, dict[str, KnownFile]] = {}
    for source in sources.join(alike, "path", "semi").iter_rows(named=True):
        is_firm = guessed.isdisjoint(source["run_ids"])
        known.setdefault(source["bytes"], {})[source["digest"]] = KnownFile(source, is_firm)
    return known


def match(family: Family, known: Mapping[int, Mapping[str, KnownFile]]) -> KnownFile | None:
    """The known file with this family's bytes, unless parsing could improve a guessed year."""
    file, content = family.newest.file, family.newest.content
    if len(family.sources) > 1 or not content or file.size not in known:
        return None
    found = known[file.size].get(content.hashed())
    if not found or found.year_is_firm:
        return found
    says_more = (
        file.modified_at < found.source["modified_at"]
        or family.build.date
        or (file.path != found.source["path"] and date_in(file.path))
    )
    return None if says_more else found
