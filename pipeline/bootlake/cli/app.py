"""The list of commands."""

from typing import Annotated

import typer

from bootlake.cli import check, example, ingest, nightly, query, store

app = typer.Typer(
    help="Turn kube-apiserver logs into Parquet tables and fleet-wide answers.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # loading rich would double the time of --help
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
upkeep = typer.Typer(help="Look after the store.", no_args_is_help=True, rich_markup_mode=None)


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
    *(ingest.ingest, query.queries, query.query, query.sql, query.export),
    *(check.check, check.gate, check.report, nightly.nightly),
    *(query.show, query.diff, query.cat, query.schema, example.example),
):
    app.command()(command)
for command in (
    *(store.info, store.verify, store.repair),
    *(store.compact, store.prune, store.reparse, store.label),
):
    upkeep.command()(command)
app.add_typer(upkeep, name="store")
