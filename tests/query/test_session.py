"""A user's SQL: what it can find, and that it cannot write."""

import pytest

from bootlake import BootlakeError, Lake
from logs import write


@pytest.mark.parametrize(
    "text",
    [
        "COPY runs TO 'out.csv'",
        "WITH a AS (COPY runs TO 'out.csv') SELECT 1",
        "SELECT 1; DROP VIEW events",
        "INSTALL httpfs",
        "COPY (PIVOT runs ON version) TO 'out.csv'",
        "WITH a AS (COPY runs TO 'out.csv') PIVOT runs ON version",
        "PIVOT (WITH a AS (/* é */copy runs TO 'out.csv') FROM runs) ON version",
        "CREATE TABLE a AS PIVOT runs ON version",
    ],
)
def test_sql_cannot_write(samples, tmp_path, text):
    with pytest.raises(BootlakeError):
        samples.sql(text)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "SHOW TABLES",
        "FROM information_schema.tables JOIN runs ON table_name = 'gaps'",
        "FROM runs JOIN query_table('clusters') USING (cluster_id)",
        "FROM runs WHERE run_id IN (WITH events AS (FROM events) SELECT run_id FROM events)",
    ],
)
def test_statement_finds_relations_that_it_does_not_plainly_name(samples, text):
    assert samples.sql(text).height >= 5


def test_pivot_finds_its_own_columns_and_keeps_its_order(samples):
    text = """
        PIVOT (FROM VALUES ('a', 'GET'), ('b', 'PUT'), ('b', 'PUT'), ('b', 'copy') AS t(who, verb))
        ON verb USING count(*) ORDER BY who DESC; -- é
    """
    assert samples.sql(text).to_dicts() == [
        {"who": "b", "GET": 0, "PUT": 2, "copy": 1},
        {"who": "a", "GET": 1, "PUT": 0, "copy": 0},
    ]
    by_version = "PIVOT (SELECT version FROM runs) ON version USING count(*)"
    assert samples.sql(by_version, since="2026-08-01").to_dicts() == [{"v1.28.13": 1}]


def test_pivot_in_a_file_takes_parameters(samples):
    remarks = []
    text = "-- param top INTEGER = 2: x\nPIVOT runs ON version GROUP BY run_id LIMIT $top"
    assert Lake(samples.path, notify=remarks.append).query(write("q.sql", text)).height == 2
    assert remarks[0].startswith("only the first 2 rows")
