"""`skilled optimize`."""

from pathlib import Path
from typing import Any

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import FOLDER, PATH
from skilled_plugins.commands.grouped_options import GroupedOptions
from skilled_plugins.commands.run import AGENT_AND_JUDGE, SPENDING, WHERE_TRIALS_RUN, run

_AS_IN_RUN = (
    *("loader", "include", "exclude", "tags", "provider", "effort", "engine_kwargs", "judge_engine", "judge_model"),
    *("sandbox", "image", "parallelism", "max_trials", "max_cost", "drop_caps", "event_log"),
    *("executor", "executor_kwargs", "formats", "sandbox_kwargs", "env_file"),
)


@click.command(
    cls=GroupedOptions,
    groups={
        "What to find": "--goal --apply",
        **SPENDING,
        **AGENT_AND_JUDGE,
        "Which cases": "--include-case-name --exclude-case-name --tag --loader",
        "What to write": "--format --json --output-dir --event-log",
        **WHERE_TRIALS_RUN,
    },
)
@click.argument("path", type=PATH, required=False)
@click.option(
    "--goal",
    type=click.Choice(["quality", "trigger", "shorter"]),
    help="Pass more tasks, load on the right prompts, or cost fewer tokens.",
)
@click.option("--engine", metavar="NAME", help="The agent to run.")
@click.option("--model", metavar="NAME", help="The agent's model, never the judge's.")
@click.option("--apply", "applies", is_flag=True, help="Write a proven change into the Skill, now or later.")
@click.option("--resume", is_flag=True, help="Continue the newest unfinished optimization, under its caps.")
@click.option("--dry-run", is_flag=True, help="Check the suite and say what could be proven.")
@click.option("--json", "as_json", is_flag=True, help="Print optimize.json in place of the report.")
@click.option(
    "--output-dir", type=FOLDER, metavar="DIR", help="Where results go.  [default: <skill>-workspace, beside the Skill]"
)
@verbose_option
def optimize(path: Path | None, goal: Any, applies: bool, dry_run: bool, as_json: bool, **given: Any) -> int:
    """Search for a better Skill, and prove the gain on held-out cases.

    PATH is a suite's file or a Skill's folder; by default, the current folder. It needs --max-trials or --max-cost, and
    changes the Skill only with --apply. The exit code is 3 if it could not be finished.
    """
    from skilled.api import Request
    from skilled_plugins.commands import optimizing

    if applies and dry_run:
        raise click.UsageError("--apply cannot be combined with --dry-run")
    request = Request(path=path, **given)
    if applies and not (goal or request.resume or request.max_trials or request.max_cost):
        return optimizing.apply_and_print(request, as_json)
    if dry_run:
        return optimizing.preview_and_print(request, goal)
    return optimizing.optimize_and_print(request, goal, applies, as_json)


optimize.params[-1:-1] = (option for option in run.params if option.name in _AS_IN_RUN)
