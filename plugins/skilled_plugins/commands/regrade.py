"""`skilled regrade`."""

from pathlib import Path
from typing import Any

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import (
    PATH,
    above_zero,
    env_file_option,
    format_option,
    judge_engine_option,
    judge_model_option,
)


@click.command()
@click.argument("iteration_dir", metavar="[PATH]", type=PATH, required=False)
@click.option("--suite", type=PATH, help="The suite, if it has moved since the run.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only the cases with this tag; repeat for more.")
@click.option("--max-cost", type=float, callback=above_zero, metavar="USD", help="Stop before the judges cost more.")
@judge_engine_option
@judge_model_option
@format_option
@env_file_option(is_passed=True)
@verbose_option
def regrade(iteration_dir: Path | None, suite: Path | None, **given: Any) -> int:
    """Grade a stored iteration again, without calling the agent.

    The suite's current gates and judges are applied, and the result is a new iteration beside the old one. PATH is
    an iteration's folder, or a Skill or an output folder, of which the newest run is taken; by default, this folder.
    """
    from skilled.api import Request
    from skilled_plugins.commands.running import run_and_print
    from skilled_plugins.history.newest import newest_iteration

    return run_and_print(Request(regrade=newest_iteration(iteration_dir), path=suite, **given))
