"""Parquet parts, the manifest, the commit and upkeep. Nothing here knows a log format."""
