"""Rows as a table, CSV, JSON, Markdown and Parquet."""

import csv
import io
import json

import polars as pl

from bootlake.output.formats import render
from stores import bootlake


def test_csv_guards_formulas_and_keeps_numbers(samples):
    frame = samples.sql(
        """SELECT unnest(['=1+1', '+x', '-x', '@x', ' =x', '-1.5', 'a,"b', NULL]) AS "=h","""
        " -2 AS n"
    )
    header, *cells = csv.reader(io.StringIO(render(frame, "csv").decode()))
    assert header == ["'=h", "n"]
    assert cells == [
        [text, "-2"] for text in ("'=1+1", "'+x", "'-x", "'@x", "' =x", "-1.5", 'a,"b', "")
    ]


def test_table_shows_three_decimals_and_hides_no_number(samples):
    sql = "SELECT unnest([0, 2.4567, -3, 0.00012344, 1e13, 'inf', 'nan', NULL]::DOUBLE[]) AS x"
    printed = bootlake("sql", sql, "--store", samples.path).stdout.split()[2:]
    assert printed == ["0.000", "2.457", "-3.000", "0.000123", "10000000000000.000", "inf", "nan"]


def test_every_format_takes_every_type(samples):
    frame = samples.sql(
        "SELECT TIMESTAMP '2026-05-28 00:00:01.5' AS t, DATE '2026-05-28' AS d,"
        " MAP {'k': 'v'} AS m, [1] AS l, INTERVAL 90 SECOND AS i, sum(2) AS s,"
        " 1.5 AS n, 'nan'::DOUBLE AS f, NULL AS z, 'a|*b*\n' AS x"
    )
    assert json.loads(render(frame, "json")) == [
        {
            "t": "2026-05-28T00:00:01.500000",
            "d": "2026-05-28",
            "m": {"k": "v"},
            "l": [1],
            "i": "00:01:30",
        }
        | {"s": 2, "n": 1.5, "f": None, "z": None, "x": "a|*b*\n"}
    ]
    (row,) = csv.DictReader(io.StringIO(render(frame, "csv").decode()))
    assert (row["t"], json.loads(row["m"])) == ("2026-05-28 00:00:01.500000", {"k": "v"})
    assert render(frame, "markdown").decode().splitlines()[2].endswith(r"| a\|\*b\*\\n |")
    assert len(render(frame, "table").splitlines()) == 3
    assert pl.read_parquet(render(frame, "parquet")).equals(frame)
    assert json.loads(render(frame.clear(), "json")) == []


def test_output_file_takes_its_format_from_its_name(samples):
    done = bootlake(
        "sql",
        "-",
        "-o",
        "a/b.json",
        "--store",
        samples.path,
        input="SELECT count(*) AS n FROM runs;",
    )
    assert (done.returncode, done.stdout) == (0, "")
    with open("a/b.json") as file:
        assert json.load(file) == [{"n": 5}]
