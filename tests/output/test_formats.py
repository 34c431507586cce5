"""Rows as a table, CSV, JSON, Markdown and Parquet."""

import csv
import io
import json

import polars as pl

from bootlake.output.formats import render
from logs import SAMPLES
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


def test_odd_values_and_names_come_out_in_every_format(samples):
    frame = samples.sql(
        """SELECT 'infinity'::TIMESTAMP AS "*", 1.5::DOUBLE AS "^a$", ['-infinity'::DATE] AS days,
        '20000-01-01'::DATE AS far, 'infinity'::TIMESTAMP_NS AS ns, ['nan'::DOUBLE] AS nan,
        histogram(DATE '2026-05-28') AS by_day, map([[1]], [2]) AS by_list"""
    )
    assert json.loads(render(frame, "json")) == [
        {"*": "infinity", "^a$": 1.5, "days": "[-infinity]", "far": "20000-01-01"}
        | {"ns": "infinity", "nan": [None], "by_day": {"2026-05-28": 1}, "by_list": "{[1]=2}"}
    ]
    for format in ("table", "csv", "markdown"):
        assert all(word in render(frame, format).decode() for word in ("^a", "1.5", "infinity"))


def test_latin_1_in_sql_or_in_the_stores_path_is_a_clear_error(samples):
    for words in (
        ("sql", "SELECT 'caf\udce9'", "--store", samples.path),
        ("ingest", SAMPLES, "--store", "caf\udce9"),
    ):
        done = bootlake(*words)
        assert done.returncode == 1 and done.stderr.startswith("error:") and "UTF-8" in done.stderr
