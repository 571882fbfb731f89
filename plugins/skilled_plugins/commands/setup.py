"""`skilled setup`."""

from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import installed, say


@click.command()
@click.option(
    "--host", metavar="ENGINE", required=True, shell_complete=installed("engines"), help="The agent that you work with."
)
@click.option(
    "--project", type=click.Path(path_type=Path, exists=True, file_okay=False), help="[default: the current folder]"
)
@click.option("--remove", is_flag=True, help="Take it out again.")
@verbose_option
def setup(host: str, project: Path | None, remove: bool, verbose: bool) -> None:
    """Teach your agent to test and improve Skills.

    Installs the skilled-improve Skill in one project. A copy that has been edited is never replaced or removed.
    """
    from skilled_plugins.authoring.workflow.installed import install, uninstall

    say((uninstall if remove else install)(host, project))
