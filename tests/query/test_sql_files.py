"""The headers of our SQL files, and a user's own queries."""

import re

import duckdb
import pytest

from bootlake import BootlakeError, Lake
from bootlake.query import catalogue, sql_files, syntax
from bootlake.query.relations import Relations
from bootlake.schema import FORMAT_VERSION
from logs import (
    log,
    write,
)
from stores import ingested

QUERIES = catalogue.shipped()


def test_headers_are_complete_and_an_empty_store_gives_empty_results(lake):
    lake.ingest(write("a.log", log()))
    lake.prune(runs="a.log")
    lake.export("csv")
    for name, query in QUERIES.items():
        assert query.question.endswith("?") and query.row, name
        assert all(p.default and p.meaning for p in query.parameters.values()), name
        with open(f"csv/{name}.csv") as file:
            assert file.read() == ",".join(query.columns) + "\n", name
    with lake.connect() as connection:
        for name, view in catalogue.shipped("views").items():
            columns = connection.sql(f"FROM {name}").columns
            if name.startswith("_"):  # it describes only the columns that it adds
                columns = [column for column in view.columns if column in columns]
            assert view.row and columns == list(view.columns), name
    assert lake.check().ok and "There are no runs" in lake.report()


def test_users_own_queries(samples):
    write(
        "mine/big.sql",
        "-- question: Big?\n-- param ms DOUBLE = 1100: least\n"
        "FROM traces WHERE duration_ms > $ms;\n",
    )
    write("mine/bare.sql", "SELECT '$a' AS text, $b AS b -- $c".encode("utf-16"))
    write("bootlake.toml", 'query_folders = ["mine"]')
    lake = Lake(samples.path)
    assert ("big", "Big?", "ms=1100") in lake.queries().rows()
    assert [lake.query("big").height, lake.query("mine/big.sql", {"ms": "1162"}).height] == [4, 1]
    assert lake.query("bare", {"b": "x'; --"}).rows() == [("$a", "x'; --")]
    assert "big.csv" in [path.name for path in lake.export("csv")]


def test_export_names_a_label_that_a_users_query_needs_and_the_store_lacks(samples):
    write("mine/sites.sql", "-- param by LABEL = site: it\nSELECT labels[$by] FROM runs")
    lake = Lake(samples.path, config=write("a.toml", 'query_folders = ["mine"]'))
    with pytest.raises(BootlakeError, match="'sites' failed: no run has a label 'site'"):
        lake.export("csv")


def test_each_file_declares_just_what_it_uses():
    known, connection = Relations(FORMAT_VERSION, str).all.keys(), duckdb.connect()
    for path in catalogue.ROOT.rglob("*.sql"):
        query = sql_files.read(path)
        select = re.sub(r"CREATE OR REPLACE MACRO .*? AS TABLE", "", query.text)
        select = re.sub(r"CREATE OR REPLACE MACRO .*? AS", "SELECT", select)
        found = syntax.usage(connection, select)
        passed = re.findall(r"'(\w+)'", " ".join(re.findall(r"_(?:of|in)\((.*?)\)", select)))
        assert set(query.uses) == found.names.union(passed) & known, path
        assert found.limits == ({query.limit} if query.limit else set()), path


def test_only_the_released_views_are_public(samples):
    released = """
        arrival_times arrivals bootstraps chain clusters complaints delays gaps held_requests
        landmarks logged_since meetings milestone_stats milestones phases places releases
        stalls webhook_failures webhook_offsets
    """
    assert set(samples.schema().filter(kind="view")["table"]) == set(released.split())
    assert [name for name in catalogue.shipped("macros") if name[0] != "_"] == ["located"]


@pytest.mark.slow
def test_view_with_a_private_name_is_usable_and_not_listed(release, samples):
    release.append("queries/views/_hosts.sql", "-- column host: it\n-- uses: runs\nFROM runs")
    assert len(release.rows("sql", "FROM _hosts", "--store", samples.path)) == 5
    assert "_hosts" not in {row["table"] for row in release.rows("schema")}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("from stalls", ["1 of 1 runs could"]),
        ("SELECT 'FROM traces' -- LIMIT $top", []),
        ("WITH traces AS (SELECT 1) FROM traces", []),
        ("-- param top INTEGER = 2: x\nFROM events limit\n$top;", ["only the first 2 "]),
        ("-- param top INTEGER = 9: x\nFROM events LIMIT $top", []),
    ],
)
def test_caveats_of_a_users_query_follow_its_syntax(text, expected):
    remarks = []
    Lake(ingested(log(version="v1.31.0")).path, notify=remarks.append).query(write("q.sql", text))
    assert [remark[:17] for remark in remarks] == expected
