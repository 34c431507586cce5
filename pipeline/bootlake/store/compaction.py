"""Merge small parts, so that a table stays a few dozen files however many nights it has seen."""

import polars as pl

from bootlake.schema import ALL_TABLES, Table
from bootlake.store import parts
from bootlake.store.manifest import Part
from bootlake.store.parts import ROW_GROUP_ROWS, PartWriter
from bootlake.store.transaction import Transaction

TIDY_ABOVE_PARTS = 40
_MERGED_AT_LEAST = 10
_MAX_PART_BYTES = 256 << 20  # replacing one run rewrites its whole part


def compact(transaction: Transaction) -> None:
    """Leave each table in as few parts as the size limit allows."""
    for table in ALL_TABLES:
        while len(group := _smallest(transaction.parts(table), thorough=True)) > 1:
            _merge(transaction, table, group)


def tidy(transaction: Transaction) -> None:
    """Merge only where parts have piled up, and only the small ones: cheap enough every night."""
    for table in ALL_TABLES:
        while len(own := transaction.parts(table)) > TIDY_ABOVE_PARTS:
            if len(group := _smallest(own, thorough=False)) < 2:
                break
            _merge(transaction, table, group)


def _smallest(own: list[Part], *, thorough: bool) -> list[Part]:
    """The largest group of small parts that may become one."""
    groups: dict[int | None, list[Part]] = {}
    for part in sorted(own, key=lambda part: part.bytes):
        group = groups.setdefault(part.parser_version, [])
        size = sum(member.bytes for member in group)
        # A part joins those of about its own size, so that a row is rewritten only a few times.
        alike = thorough or len(group) < _MERGED_AT_LEAST or part.bytes <= 2 * group[0].bytes
        if alike and size + part.bytes <= _MAX_PART_BYTES:
            group.append(part)
    largest: list[Part] = max(groups.values(), key=len, default=[])
    return sorted(largest, key=lambda part: part.name)


def _merge(transaction: Transaction, table: Table, group: list[Part]) -> None:
    writer = PartWriter(table, transaction.stage, group[0].parser_version)
    waiting = table.frame()
    for part in group:
        for batch in parts.batches(transaction.path(part), table):
            waiting = pl.concat([waiting, batch])
            if waiting.height >= ROW_GROUP_ROWS:
                writer.write(waiting)
                waiting = table.frame()
    writer.write(waiting)
    transaction.add(writer.close())
    transaction.drop(group)
