"""Text to tables, in pure stages. Nothing here opens a file or reads a clock."""

# Raise this when the same events would give other kinds, templates, traces or facts of runs.
# `store info` then shows which runs `store reparse` would bring up to date.
PARSER_VERSION = 1
