"""`skilled check`."""

from pathlib import Path
from typing import Any

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import (
    FOLDER,
    env_file_option,
    exclude_option,
    image_option,
    installed,
    loader_option,
    max_cost_option,
    parallelism_option,
    paths_argument,
    say,
    tell,
    warn,
)
from skilled_plugins.commands.grouped_options import GroupedOptions


@click.command(
    cls=GroupedOptions,
    groups={
        "What to spend": "--no-judges --dry-run --max-cost --max-trials --repeats --fresh",
        "Which cases and stored work": "--include-case-name --exclude-case-name --tag --runs-from --loader",
        "Which judge": "--judge-engine --judge-model",
        "Where checks run": "--sandbox --image --parallelism",
    },
)
@paths_argument
@loader_option
@click.option("--include-case-name", "include", multiple=True, metavar="GLOB", help="Check only these cases.")
@exclude_option
@click.option(
    "--tag", "tags", multiple=True, metavar="TAG", help="Check only the cases with this tag; repeat for more."
)
@click.option("--no-judges", is_flag=True, help="Ask no agent judge, so that it costs nothing.")
@click.option(
    "--judge-engine",
    "engines",
    multiple=True,
    metavar="NAME",
    shell_complete=installed("engines"),
    help="The engine of every agent judge; repeat to compare several.",
)
@click.option(
    "--judge-model",
    "models",
    multiple=True,
    metavar="NAME",
    help="The model of every agent judge; repeat to compare several.",
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 20),
    default=2,
    metavar="N",
    help="Ask about each sample and label N times.  [default: 2]",
)
@click.option("--fresh", is_flag=True, help="Ask again what an earlier check has asked.")
@click.option(
    "--runs-from", type=FOLDER, multiple=True, metavar="DIR", help="Take stored work from this output folder too."
)
@click.option("--sandbox", metavar="NAME", shell_complete=installed("sandboxes"), help="Where scripts and judges run.")
@image_option
@parallelism_option("Scripts or judges at once.")
@click.option("--max-trials", type=click.IntRange(1), metavar="N", help="Stop after N calls to judges.")
@max_cost_option
@click.option("--dry-run", is_flag=True, help="Count the calls to judges, and make none.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@env_file_option()
@verbose_option
def check(
    paths: tuple[Path, ...],
    loader: str | None,
    engines: tuple[str, ...],
    models: tuple[str, ...],
    no_judges: bool,
    as_json: bool,
    verbose: bool,
    **given: Any,
) -> int:
    """Test a suite's checks and judges, without calling the agent.

    PATH is a suite's file, a Skill's folder or a repository; by default, the current folder. The exit code is 1 if a
    case is proven unsound, and 3 if the check could not be finished.
    """
    from skilled.api import Overrides
    from skilled_plugins.authoring import checking

    first, *rivals = checking.JudgeChoice.pairs(engines, models)
    chosen = {name: given.pop(name) for name in given.keys() & Overrides.model_fields.keys()}
    report = checking.check(
        paths,
        Overrides(judge_engine=first.engine, judge_model=first.model, **chosen),
        checking.CheckOptions(ask_judges=not no_judges, rivals=tuple(rivals), **given),
        loader=loader,
        say=tell,
    )
    warn(warning for suite in report.suites for warning in suite.warnings)
    if as_json:
        click.echo(report.model_dump_json(indent=2, ensure_ascii=True))
    else:
        say(checking.describe(report))
    return report.exit_code
