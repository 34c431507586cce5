"""The report: one HTML page, and its summary in Markdown."""
