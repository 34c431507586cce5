"""Workbooks, read back by another library than the one that writes them."""

import io
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from openpyxl import load_workbook

from bootlake import BootlakeError, Lake
from bootlake.output.formats import render
from logs import ROOT, write
from stores import bootlake


def test_text_stays_text():
    texts = ["=1+1", "{=A1}", "@x", "+1", "007", "https://a.example", "<r><t>x</t></r>", " a\nb "]
    sheet = load_workbook(io.BytesIO(render(pl.DataFrame({"=h": texts}), "xlsx"))).active
    cells = [cell for (cell,) in sheet.rows]
    assert [cell.value for cell in cells] == ["=h", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_command_writes_each_type_as_excel_holds_it(samples):
    text = (
        "SELECT 2 AS i, 1.5 AS d, true AS b, NULL AS z, TIMESTAMP '2026-05-28 00:00:01.5' AS t,"
        " 1713255832729369478 AS big, 'nan'::DOUBLE AS f, MAP {'k': 'v'} AS m,"
        " repeat('x', 40000) AS long"
    )
    assert bootlake("sql", text, "-o", "t.xlsx", "--store", samples.path).returncode == 0
    _, (*row, long) = load_workbook("t.xlsx").active.values
    moment = datetime(2026, 5, 28, 0, 0, 1, 500_000)
    assert row == [2, 1.5, True, None, moment, "1713255832729369478", "nan", '{"k": "v"}']
    assert len(long) == 32_767 and long.endswith("x [cut: a cell holds no more]")


def test_export_has_a_sheet_for_each_query_with_rows(samples):
    for name in ("Jobs", "a" * 31 + "1", "a" * 31 + "2"):
        write(f"mine/{name}.sql", "SELECT 1 AS one")
    lake = Lake(samples.path, config=write("a.toml", 'query_folders = ["mine"]'))
    assert lake.export("out", format="xlsx", until="2026-08-11") == [Path("out/queries.xlsx")]
    book = load_workbook("out/queries.xlsx")
    ours = sorted(path.stem for path in ROOT.glob("queries/*.sql"))
    in_words = ("summary", "changes", "time_spent")
    filled = [name for name in ours if name in book.sheetnames and name not in in_words]
    first = ["Summary", "Time spent", "Median total time (s)"]
    assert book.sheetnames == [*first, *filled, "Jobs 2", "a" * 31, "a" * 29 + " 2"]
    assert {"stall_list", "service_ips"} <= set(filled) and "failed_builds" not in filled
    assert all(sheet.max_row > 1 for sheet in book)
    assert book["run_summary"].max_row == 1 + 5


def test_too_many_rows_are_an_error_and_not_cut_off():
    with pytest.raises(BootlakeError, match="'rows' has 1,048,576"):
        render(pl.DataFrame({"n": pl.int_range(1_048_576, eager=True)}), "xlsx")


def test_text_is_not_saved_under_the_name_of_a_workbook(samples):
    done = bootlake("cat", "002", "-o", "log.xlsx", "--store", samples.path)
    assert done.returncode == 2 and not Path("log.xlsx").exists()
