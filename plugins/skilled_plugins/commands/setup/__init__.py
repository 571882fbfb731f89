from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled.errors import SkilledError
from skilled_plugins.commands.common import say

WORKFLOW = Path(__file__).with_name("skilled-improve")
SKILL_FOLDERS = {"claude-code": ".claude/skills", "codex": ".agents/skills"}


@click.command()
@click.option("--host", type=click.Choice(list(SKILL_FOLDERS)), required=True, help="The agent that you work with.")
@click.option(
    "--project", type=click.Path(path_type=Path, exists=True, file_okay=False), help="[default: the current folder]"
)
@click.option("--remove", is_flag=True, help="Take it out again.")
@verbose_option
def setup(host: str, project: Path | None, remove: bool, verbose: bool) -> None:
    """Teach your agent to test and improve Skills.

    Installs the skilled-improve Skill in one project. A copy that has been edited is never replaced or removed.
    """
    from skilled_plugins.commands.setup.installed import install, uninstall

    if project is None and not remove and Path.cwd() == Path.home().resolve():
        raise SkilledError("a Skill in your home folder would apply to every project. Name one with --project")
    place = Path(SKILL_FOLDERS[host], WORKFLOW.name)
    say((uninstall if remove else install)(project or Path(), place))
