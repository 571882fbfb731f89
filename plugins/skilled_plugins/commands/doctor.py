"""`skilled doctor`."""

from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import PATH, env_file_option, say


@click.command()
@click.argument("path", type=PATH, required=False)
@env_file_option()
@verbose_option
def doctor(path: Path | None, verbose: bool) -> int:
    """Check plugins, sandboxes, agents and credentials.

    It calls no model and downloads nothing. Each suite here, or at PATH, has its own agent and sandbox tried. The
    exit code is 1 if a plugin is broken, if a suite cannot start, or, with no suite, if no agent can.
    """
    from skilled_plugins.authoring.diagnosis import Diagnosis

    diagnosis = Diagnosis(path)
    for line in diagnosis.lines():
        say(line)
    return int(diagnosis.failed)
