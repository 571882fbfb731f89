"""`skilled view`."""

import gc
from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import say


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, exists=True, file_okay=False, resolve_path=True), default=".")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port to listen on.  [default: a free one]",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@verbose_option
def view(folder: Path, port: int, no_browser: bool, verbose: bool) -> None:
    """Review runs and label checks in a browser.

    FOLDER is a Skill, a repository or an output folder; by default, the current folder.
    """
    from skilled_plugins.servers.view.folder import ViewedFolder
    from skilled_plugins.servers.view.server import serve

    gc.set_threshold(2_000_000, 1, 1)  # So that a large run is opened without a search for cycles.
    viewed = ViewedFolder(folder)
    places = " and ".join(map(str, viewed.places))
    serve(viewed, port, not no_browser, lambda at: say(f"{at}\nShowing the runs in {places}. Press Ctrl-C to stop."))
