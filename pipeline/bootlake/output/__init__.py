"""Results as tables, files, JUnit and the report."""
