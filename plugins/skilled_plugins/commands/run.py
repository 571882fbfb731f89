"""`skilled run`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import (
    FOLDER,
    F,
    above_zero,
    effort_option,
    env_file_option,
    exclude_option,
    format_option,
    image_option,
    installed,
    judge_engine_option,
    judge_model_option,
    loader_option,
    max_cost_option,
    parallelism_option,
    paths_argument,
    provider_option,
)
from skilled_plugins.commands.grouped_options import GroupedOptions

# The groups of options that `optimize` has too.
AGENT_AND_JUDGE = {
    "Which agent and judge": "--engine --model --effort --provider --engine-kwarg --judge-engine --judge-model"
}
SPENDING = {"What to spend": "--dry-run --max-cost --max-trials --resume --drop-caps"}
WHERE_TRIALS_RUN = {"Where trials run": "--sandbox --image --sandbox-kwarg --parallelism --executor --executor-kwarg"}


def _pairs(context: click.Context, parameter: click.Parameter, words: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in word[1:] for word in words):
        raise click.BadParameter("write it as KEY=VALUE")
    return dict(word.split("=", 1) for word in words)


def _settings_option(*names: str, help: str) -> Callable[[F], F]:
    """An option for a plugin's settings, which is given once for each."""
    return click.option(*names, multiple=True, callback=_pairs, metavar="KEY=VALUE", help=help)


@click.command(
    cls=GroupedOptions,
    groups={
        "What to find out": "--baseline --against --bisect --iteration --show-change",
        **AGENT_AND_JUDGE,
        "Which cases": "--include-case-name --exclude-case-name --tag --failed --auto --loader",
        **SPENDING,
        "What to take from earlier runs": "--reuse-baseline --reuse-days --reuse-from",
        "What to write": "--format --output-dir --no-delete --event-log",
        **WHERE_TRIALS_RUN,
    },
)
@paths_argument
@click.option("--auto", is_flag=True, help="Use the Skill's evals.json.")
@loader_option
@click.option("--include-case-name", "include", multiple=True, metavar="GLOB", help="Run only these cases.")
@exclude_option
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Run only the cases with this tag; repeat for more.")
@click.option("--failed", is_flag=True, help="Run only the cases that did not pass in the newest run.")
@click.option(
    "--engine",
    multiple=True,
    metavar="NAME",
    shell_complete=installed("engines"),
    help="The agent, such as claude_code or codex; repeat to compare several.",
)
@click.option(
    "--model", multiple=True, metavar="NAME", help="The agent's model, never the judge's; repeat to compare several."
)
@provider_option
@effort_option
@_settings_option("--engine-kwarg", "--ek", "engine_kwargs", help="An engine setting.")
@judge_engine_option
@judge_model_option
@click.option(
    "--sandbox",
    "--runtime",
    metavar="NAME",
    shell_complete=installed("sandboxes"),
    help="Where trials run, such as bubblewrap, docker or none.",
)
@_settings_option("--sandbox-kwarg", "--runtime-kwarg", "--rk", "sandbox_kwargs", help="A sandbox setting.")
@image_option
@parallelism_option("Trials at once.  [default: auto where trials cannot disturb each other, or else 1]")
@click.option("--iteration", "iterations", type=click.IntRange(1, 1000), metavar="N", help="Run everything N times.")
@click.option("--baseline/--no-baseline", default=None, help="Also run each case without the Skill.")
@click.option("--reuse-baseline", is_flag=True, help="Take baseline trials from earlier runs where nothing changed.")
@click.option(
    "--reuse-days", type=float, callback=above_zero, metavar="N", help="The oldest trial to reuse.  [default: 7]"
)
@click.option("--reuse-from", type=FOLDER, multiple=True, metavar="DIR", help="Reuse from this output folder too.")
@click.option("--against", metavar="OLD", help="Test for a change from the Skill in this folder or git revision.")
@click.option("--bisect", is_flag=True, help="With --against, go on from a regression to the edit that caused it.")
@click.option(
    "--plan", metavar="NAME", shell_complete=installed("plans"), help="An installed plan to choose the trials."
)
@_settings_option("--plan-kwarg", "plan_kwargs", help="A plan setting.")
@click.option("--max-trials", type=click.IntRange(1), metavar="N", help="Stop after N trials.")
@max_cost_option
@click.option(
    "--resume",
    is_flag=True,
    help="Continue the newest unfinished run, or the one whose iteration folder is --output-dir, under its caps.",
)
@click.option("--drop-caps", is_flag=True, help="With --resume, keep only the caps that are given again.")
@click.option("--dry-run", is_flag=True, help="Check the suite and show what would run.")
@click.option(
    "--show-change", is_flag=True, help="With --against, only print whether the Skill is new, changed or unchanged."
)
@click.option(
    "--output-dir",
    type=FOLDER,
    metavar="DIR",
    help="Where results go.  [default: <skill>-workspace, beside the Skill; skilled-workspace in a repository]",
)
@format_option
@click.option("--no-delete", "keep_workspaces", is_flag=True, help="Keep each whole workspace in its outputs folder.")
@click.option("--event-log", type=click.Path(path_type=Path, dir_okay=False), help="Write events as JSON lines.")
@click.option(
    "--executor",
    metavar="NAME",
    shell_complete=installed("executors"),
    help="Which machines run the trials.  [default: local]",
)
@_settings_option("--executor-kwarg", "executor_kwargs", help="An executor setting.")
@env_file_option(is_passed=True)
@verbose_option
def run(paths: tuple[Path, ...], auto: bool, dry_run: bool, show_change: bool, **given: Any) -> int:
    """Run the cases, to see whether a Skill helps or an edit broke it.

    PATH is a suite's file, a Skill's folder, or a repository or other folder of Skills; by default, the current folder.
    """
    from skilled.api import Request, skill_change
    from skilled_plugins.commands.running import run_and_print

    given |= {"paths": paths} if paths[1:] else {"path": next(iter(paths), None)}
    request = Request(**given | ({"loader": "evals_json"} if auto else {}))
    if not show_change:
        return run_and_print(request, dry_run)
    click.echo(skill_change(request))
    return 0
