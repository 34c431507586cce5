"""What a user's SQL uses, as DuckDB's parser sees it."""

import json
import re
from typing import Any, NamedTuple

import duckdb


class Usage(NamedTuple):
    names: set[str]  # of the tables, views and functions that it does not define itself
    limits: set[str]  # the parameters that stand after a LIMIT
    sources: set[str]  # the names that it reads rows from, and `SHOW_REF` or the like for the rest


def usage(connection: duckdb.DuckDBPyConnection, select: str) -> Usage:
    found, defined = Usage(set(), set(), set()), set[str]()

    def visit(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") == "BASE_TABLE":
            found.names.add(node["table_name"].lower())
            found.sources.add(node["table_name"].lower())
        elif node.get("type") in ("TABLE_FUNCTION", "SHOW_REF"):
            found.sources.add(node["type"])
        elif "function_name" in node:
            found.names.add(node["function_name"].lower())
        elif node.get("type") == "LIMIT_MODIFIER" and "identifier" in (node["limit"] or {}):
            found.limits.add(node["limit"]["identifier"])
        elif "cte_map" in node:
            defined.update(entry["key"].lower() for entry in node["cte_map"]["map"])
        return node

    [(tree,)] = connection.execute("SELECT json_serialize_sql(?)", [select]).fetchall()
    if json.loads(tree, object_hook=visit)["error"]:
        # DuckDB gives no tree for a PIVOT that looks its columns up, so any word can be a name.
        limits = re.findall(r"(?i)\bLIMIT\s+\$(\w+)", select)
        return Usage(set(re.findall(r"\w+", select.lower())), set(limits), set())
    return Usage(found.names - defined, found.limits, found.sources)


def pivot_as_subquery(statement: str) -> str | None:
    """A SELECT from the statement, which parses only if that is a query. None if it has a COPY.

    DuckDB refuses a WITH that writes in a subquery, but only after it has run the source of a PIVOT
    to learn its columns. It then undoes an INSERT or a DELETE, and cannot take back a file.
    """
    data = statement.encode()  # the tokenizer counts bytes
    starts = [start for start, _ in duckdb.tokenize(statement)]
    if any(re.match(rb"(?i)copy\b", data[start : start + 5]) for start in starts):
        return None
    end = next((start for start in starts if data[start] == ord(";")), None)
    return f"FROM ({data[:end].decode()}\n)"
