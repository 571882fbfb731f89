"""`skilled history`."""

from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import PATH, say, warn


@click.command()
@click.argument("path", type=PATH, required=False)
@click.option("--case", "case_id", metavar="ID", help="Show the history of this case.")
@click.option(
    "--limit", type=click.IntRange(1), default=20, show_default=True, metavar="N", help="The most runs of each Skill."
)
@click.option("--format", "name", type=click.Choice(["text", "json"]), default="text", help="[default: text]")
@verbose_option
def history(path: Path | None, case_id: str | None, limit: int, name: str, verbose: bool) -> None:
    """Show a Skill's runs, with the commit and what changed.

    PATH is a Skill, a repository or an output folder; by default, the current folder.
    """
    import json

    from skilled_plugins.commands.history_text import history_text
    from skilled_plugins.history.as_json import history_json
    from skilled_plugins.history.folders import no_runs_advice
    from skilled_plugins.history.skills import read_history

    found = read_history(path)
    warn(f"{each}. That iteration is left out" for each in found.damaged)
    skills = found.with_case(case_id) if case_id else found.skills
    if name == "json":
        click.echo(json.dumps(history_json(skills, case_id, limit)))
    else:
        say(history_text(skills, case_id, limit) or f"There are no stored runs here. {no_runs_advice(path)}.")
