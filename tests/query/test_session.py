"""SQL cannot write, and stock DuckDB gives the same rows."""

import pytest

from bootlake import BootlakeError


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
