"""Paths to text: find, decompress, decode and unwrap."""
