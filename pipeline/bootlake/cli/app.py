"""The list of commands."""

from typing import Annotated

import typer

from bootlake.cli import asking, ingesting, judging, upkeep

app = typer.Typer(
    help="Turn kube-apiserver logs into Parquet tables and fleet-wide answers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # loading rich would double the time of --help
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
store = typer.Typer(help="Look after the store.", no_args_is_help=True, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"bootlake {version('bootlake')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


for command in (
    *(ingesting.ingest, asking.queries, asking.query, asking.sql, asking.export),
    *(judging.check, judging.report, judging.nightly, asking.show, asking.cat, asking.schema),
):
    app.command()(command)
for command in (
    upkeep.info,
    upkeep.verify,
    upkeep.compact,
    upkeep.prune,
    upkeep.reparse,
    upkeep.label,
):
    store.command()(command)
app.add_typer(store, name="store")
