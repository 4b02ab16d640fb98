"""`prefbench fetch`."""

from pathlib import Path

import click

from prefbench.cli.output import format_option, show


def _complete(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from prefbench.api.fetch import source_names

    return [name for name in source_names() if name.startswith(start)]


@click.command("fetch")
@click.argument("names", metavar="SOURCE...", nargs=-1, required=True, shell_complete=_complete)
@click.option(
    "--from",
    "origin",
    type=click.Path(exists=True, path_type=Path),
    help="Read this archive, folder of archives or unpacked folder instead of downloading.",
)
@format_option
def command(names: tuple[str, ...], origin: Path | None, form: str) -> None:
    """Download published data, or read a copy that you have.

    SOURCE is sushi, jester, netflix, or movielens-100k, -small, -1m, -10m, -20m, -25m or -32m
    (also plain movielens). A copy that no checksum confirms is usable, and shown as unverified.

    \b
    Examples:
      prefbench fetch sushi jester
      prefbench fetch movielens-1m --from ~/Downloads/ml-1m.zip
    """
    from prefbench.api.fetch import PartlyFetchedError, fetch

    try:
        show(form, fetch(*names, origin=origin))
    except PartlyFetchedError as error:
        if error.result["sources"]:
            show(form, error.result)
        raise
