"""A console's CSV with a column of messages: CloudWatch Logs Insights, Log Analytics, Grafana."""

import csv
import io
import re
from collections.abc import Iterator

from bootlake.wrappers import entries
from bootlake.wrappers.buffers import MAX_RECORD_BYTES
from bootlake.wrappers.logs import KLOG_HEADER
from bootlake.wrappers.wrapper import Document, Entry

_COLUMN = rb' *"?[\w@. \[\]()/-]*"?'
_TEXT_COLUMN = rb' *"?@?(?i:%b)"? *' % "|".join(entries.TEXT_KEYS).encode()
# Log Analytics and spreadsheets write times in the user's own way: `3/4/2025, 1:00:00.104 PM`.
_LOCAL_TIME = re.compile(
    r"(\d\d?)[/.](\d\d?)[/.](\d{4}),? (\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s?([AaPp][Mm])?"
)
_HEADER = re.compile(KLOG_HEADER)


class CsvExport(Document):
    name = "csv"
    signature = re.compile(
        rb"\A(?:sep=.)?\n*(?:%b[,;\t])*%b(?:[,;\t]%b)*\n" % (_COLUMN, _TEXT_COLUMN, _COLUMN)
    )
    samples = {
        b'@timestamp,@message\n2026-05-28 00:35:50.047,"I0528 00:35:50.047101 1 a.go:1] ""hi"""': (
            b'I0528 00:35:50.047101 1 a.go:1] "hi"'
        )
    }
    unordered = True

    def entries(self, text: bytes) -> Iterator[Entry]:
        table = re.sub("^sep=.", "", text.decode(errors="surrogateescape")) + "\n"  # Excel's hint
        header = table.lstrip("\n").partition("\n")[0]
        delimiter = max(",;\t", key=header.count)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
        reader = csv.reader(
            io.StringIO(table), delimiter=delimiter, skipinitialspace=f"{delimiter} " in header
        )
        names = [name.strip() for name in next(filter(None, reader))]
        rows, line_number = {}, reader.line_num + 1
        for values in reader:
            if len(values) == len(names):
                rows[line_number] = dict(zip(names, values, strict=True))
            elif values:
                self.lose("rows do not have the columns of the first line, and are left out")
            line_number = reader.line_num + 1
        if time_column := entries.time_key(tuple(names)):
            _make_times_iso(list(rows.values()), time_column)
        yield from (Entry(number, entries.peeled(row)) for number, row in rows.items())


def _make_times_iso(rows: list[dict[str, str]], column: str) -> None:
    times = [(row, found) for row in rows if (found := _LOCAL_TIME.fullmatch(row[column]))]
    # Whether the day or the month comes first, only a record's own date can say.
    headers = ((_HEADER.search(" ".join(row.values())), found) for row, found in times)
    months = (
        int(header[0][1:3]) == int(found[1])
        for header, found in headers
        if header and found[1] != found[2]
    )
    is_month_first = next(months, all(int(found[1]) <= 12 for _, found in times))
    for row, found in times:
        first, second, year, hour, rest, half = found.groups()
        month, day = (first, second) if is_month_first else (second, first)
        hour = int(hour) % 12 + (12 if half.upper() == "PM" else 0) if half else int(hour)
        row[column] = f"{year}-{month:0>2}-{day:0>2} {hour:02}{rest}"
    if "UTC" in column:
        for row in rows:
            row[column] = row[column].removesuffix("Z") + "Z"
