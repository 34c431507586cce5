"""Keep a table in a few dozen files however many nights it has seen, and sorted into them by date.

A large table has a part for each *period*. Periods are a few days long at the recent end, and
double with age, so a query on the last nights opens little more than those.
"""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from bootlake.schema import ALL_TABLES, Table, utc_now
from bootlake.store.manifest import Part
from bootlake.store.parts import ROW_GROUP_ROWS, PartWriter
from bootlake.store.transaction import Transaction

TIDY_ABOVE_PARTS = 40
SMALL_PART_BYTES = 512 << 10  # opening less than this saves no time
_MERGED_AT_LEAST = 10
_MAX_PART_BYTES = 256 << 20  # replacing one run rewrites its whole part
_SHORTEST_PERIOD_DAYS = 4
_WIDE_DAYS = 32  # cutting up a narrower part is not worth a night's time


class _Periods(NamedTuple):
    newest: date
    least_days: float

    def of(self, day: date) -> range:
        """Each lies whole in the next longer one, so a part is never cut because it has aged."""

        def period(length: int) -> range:
            start = day.toordinal() // length * length
            return range(start, start + length)

        days = _SHORTEST_PERIOD_DAYS
        while days < self.least_days or period(2 * days).stop + 4 * days <= self.newest.toordinal():
            days *= 2
        return period(days)

    def divide(self, part: Part) -> bool:
        first, last = part.first_date, part.last_date
        return bool(first and last and self.of(first) != self.of(last))

    def are_mixed_in(self, part: Part) -> bool:
        first, last = part.first_date, part.last_date
        return bool(first and last and (last - first).days > max(_WIDE_DAYS, len(self.of(last))))


def compact(transaction: Transaction) -> None:
    """Leave each table in one part for each period, as far as the size limit allows."""
    transaction.date_parts()
    for table in ALL_TABLES:
        own = transaction.sound(transaction.parts(table))
        if periods := _periods(transaction, table):
            _cut(transaction, table, list(filter(periods.divide, own)), periods)
        while len(group := _smallest(transaction, table, periods, thorough=True)) > 1:
            _merge(transaction, table, group)


def tidy(transaction: Transaction) -> None:
    """Cut only the parts that mix old runs with new, and merge only where small ones pile up."""
    for table in ALL_TABLES:
        if periods := _periods(transaction, table):
            wide = transaction.sound(filter(periods.are_mixed_in, transaction.parts(table)))
            _cut(transaction, table, wide, periods)
        while len(transaction.parts(table)) > TIDY_ABOVE_PARTS:
            if len(group := _smallest(transaction, table, periods, thorough=False)) < 2:
                break
            if transaction.sound(group) == group:
                _merge(transaction, table, group)


def _periods(transaction: Transaction, table: Table) -> _Periods | None:
    """None for a table that has no dates, or is too small to gain by them."""
    size = sum(part.bytes for part in transaction.parts(table))
    if not table.owner or size <= 2 * SMALL_PART_BYTES:
        return None
    if not (dates := transaction.start_dates(table.owner)["date"].unique().to_list()):
        return None
    newest = min(max(dates), utc_now().date())  # one wrong year must not make all others old
    return _Periods(newest, least_days=len(dates) * SMALL_PART_BYTES / size)


def _cut(transaction: Transaction, table: Table, old: Sequence[Part], periods: _Periods) -> None:
    """Sort the rows of these parts into a new one for each period."""
    if not old or not table.owner:
        return
    runs = transaction.start_dates(table.owner)
    starts = {day: periods.of(day).start for day in runs["date"].unique()}
    runs = runs.select(table.key[0], period=pl.col("date").replace_strict(starts)).unique()
    for part in old:
        writers: dict[object, PartWriter] = {}
        for batch in transaction.batches(table, part):
            placed = batch.join(runs, table.key[0], "left", maintain_order="left")
            for period, rows in placed.partition_by("period", as_dict=True).items():
                if period not in writers:
                    writers[period] = _writer(transaction, table, part)
                writers[period].write(rows.drop("period"))
        transaction.drop([part])
        transaction.add([new for writer in writers.values() for new in writer.close()])
    transaction.date_parts()


def _smallest(
    transaction: Transaction, table: Table, periods: _Periods | None, *, thorough: bool
) -> list[Part]:
    """The largest group of small parts that may become one."""
    groups: dict[object, list[Part]] = {}
    own = [part for part in transaction.parts(table) if not transaction.is_damaged(part)]
    for part in sorted(own, key=lambda part: part.bytes):
        period = periods and part.last_date and periods.of(part.last_date)
        group = groups.setdefault((part.parser_version, period), [])
        size = sum(member.bytes for member in group)
        # A part joins those of about its own size, so that a row is rewritten only a few times.
        alike = thorough or len(group) < _MERGED_AT_LEAST or part.bytes <= 2 * group[0].bytes
        if alike and size + part.bytes <= _MAX_PART_BYTES:
            group.append(part)
    largest: list[Part] = max(groups.values(), key=len, default=[])
    return sorted(largest, key=lambda part: part.name)


def _merge(transaction: Transaction, table: Table, group: list[Part]) -> None:
    writer = _writer(transaction, table, group[0])
    for part in group:
        for batch in transaction.batches(table, part):
            writer.write(batch)
    transaction.add(writer.close())
    transaction.drop(group)
    transaction.date_parts()


def _writer(transaction: Transaction, table: Table, like: Part) -> PartWriter:
    return PartWriter(table, transaction.stage, like.parser_version, least_rows=ROW_GROUP_ROWS // 2)
