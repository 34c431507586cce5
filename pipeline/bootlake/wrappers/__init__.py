"""Bytes to the lines of each log in a file."""
