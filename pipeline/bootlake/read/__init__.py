"""Paths to bytes: folders, archives, URLs, compression and rotated files."""
