"""The headers of our SQL files, and a user's own queries."""

import re

import duckdb
import pytest

from bootlake import BootlakeError, Lake
from bootlake.config import Config, OwnMilestone
from bootlake.query import catalogue, syntax
from bootlake.query.relations import Relations, model
from logs import ROOT, log, write
from stores import shared_fleet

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
        for (name,), described in lake.schema().group_by("table"):
            assert connection.sql(f"FROM {name}").columns == described["column"].to_list(), name
    assert lake.check().ok and "the store has no API server&#39;s log" in lake.report()


def test_users_own_queries(samples, only_own_queries):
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


def test_export_names_a_label_that_a_users_query_needs_and_the_store_lacks(
    samples, only_own_queries
):
    write("mine/sites.sql", "-- param by LABEL = site: it\nSELECT labels[$by] FROM runs")
    lake = Lake(samples.path, config=write("a.toml", 'query_folders = ["mine"]'))
    with pytest.raises(BootlakeError, match="'sites' failed: no run has a label 'site'"):
        lake.export("csv")


def test_what_each_statement_uses_is_found_from_its_names():
    """DuckDB's parser is the witness: none of our own names may hide a table or a view."""
    relations, connection = (
        Relations(Config(milestones=(OwnMilestone("a", "a"),)), str),
        duckdb.connect(),
    )
    texts = {name: each.body for name, each in model().items() if not each.is_declared}
    for name, text in (texts | {name: each.text for name, each in QUERIES.items()}).items():
        select = re.sub(r"(?s)^(\(.*?\))? AS TABLE|^ AS", "", text)
        select = re.sub(r"(?s)^\(.*?\) AS", "SELECT", select)
        found = syntax.usage(connection, select)
        passed = re.findall(r"'(\w+)'", " ".join(re.findall(r"_(?:of|in|paths)\((.*?)\)", select)))
        assert set(relations.used_by(text)) == found.names.union(passed) & relations.all.keys(), (
            name
        )


def test_only_these_views_are_public(samples):
    public = """
        bootstraps complaints critical_path delays findings gaps held_requests meetings phases
        releases stalls webhook_failures webhook_offsets
    """
    assert set(samples.schema().filter(kind="view")["table"]) == set(public.split())
    macros = [name for name, each in model().items() if each.kind == "MACRO"]
    assert [name for name in macros if name[0] != "_"] == ["located"]


def test_everything_in_the_model_is_used():
    relations = Relations(Config(milestones=(OwnMilestone("a", "a"),)), str)
    python = "".join(path.read_text() for path in (ROOT / "pipeline").rglob("*.py"))
    words = set(re.findall(r"\w+", python))
    named = [name for name in model() if name[0] != "_" or name in words]
    named += [name for query in QUERIES.values() for name in relations.used_by(query.text)]
    assert model().keys() - relations.behind(named) == set()


def test_view_with_a_private_name_is_usable_and_not_listed(release, samples):
    release.append("queries/model/hosts.sql", "CREATE VIEW _hosts AS FROM runs;\n")
    assert len(release.rows("sql", "FROM _hosts", "--store", samples.path)) == 5
    assert "_hosts" not in {row["table"] for row in release.rows("schema")}


@pytest.fixture(scope="module")
def untraced(tmp_path_factory):
    return shared_fleet(tmp_path_factory.mktemp("untraced"), {"a.log": log(version="v1.31.0")})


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
def test_caveats_of_a_users_query_follow_its_syntax(untraced, text, expected):
    remarks = []
    Lake(untraced.path, notify=remarks.append).query(write("q.sql", text))
    assert [remark[:17] for remark in remarks] == expected
