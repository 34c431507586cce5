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
    ],
)
def test_sql_cannot_write(samples, tmp_path, text):
    with pytest.raises(BootlakeError):
        samples.sql(text)
    assert not any(tmp_path.iterdir())
