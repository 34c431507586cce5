"""The report: HTML and charts, from query results only."""
