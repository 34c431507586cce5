"""What the shell offers for a query's name and its parameters. Typer offers the rest."""

from typing import TYPE_CHECKING

from typer import Context

from bootlake.errors import BootlakeError

if TYPE_CHECKING:
    from bootlake.query.sql_files import Query


def query_names(context: Context, incomplete: str) -> list[tuple[str, str]]:
    queries = _queries(context).values()
    return [(query.name, query.question) for query in queries if query.name.startswith(incomplete)]


def parameter_names(context: Context, incomplete: str) -> list[tuple[str, str]]:
    # While an option lacks its value, the arguments are not yet parsed.
    words = [context.params.get("name"), *context.args]
    return [
        (f"{name}=", parameter.meaning)
        for query in _queries(context).values()
        if query.name in words
        for name, parameter in query.parameters.items()
        if name.startswith(incomplete)
    ]


def _queries(context: Context) -> dict[str, "Query"]:
    from bootlake import config
    from bootlake.query import catalogue

    try:
        return catalogue.catalogue(config.load(context.params.get("config")).query_folders)
    except BootlakeError:  # the command will say what is wrong with the settings
        return catalogue.shipped()
