"""`skilled compare`."""

import gc
from pathlib import Path
from typing import Any

import click

from skilled.cli import verbose_option
from skilled.contract.exit_codes import FAILED, INCOMPLETE
from skilled.errors import loggable
from skilled_plugins.commands.common import PATH, installed
from skilled_plugins.commands.grouped_options import GroupedOptions

EXIT_CODES = {"regressed": FAILED, "exceeded": FAILED, "incomplete": INCOMPLETE, "unknown": INCOMPLETE}


@click.command(
    cls=GroupedOptions,
    groups={
        "When to fail": "--fail-on-regression --max-token-increase-percent --max-cost-increase-percent",
        "What to write": "--format --output --baseline-label --candidate-label",
    },
)
@click.argument("before", type=PATH)
@click.argument("after", type=PATH)
@click.option(
    "--format",
    "name",
    metavar="NAME",
    shell_complete=installed("renderers"),
    help="text, json, markdown or html.  [default: by the ending of --output, or else text]",
)
@click.option("--output", type=click.Path(path_type=Path, dir_okay=False), help="Write the comparison to this file.")
@click.option("--baseline-label", default="", metavar="TEXT", help="What to call BEFORE.")
@click.option("--candidate-label", default="", metavar="TEXT", help="What to call AFTER.")
@click.option(
    "--fail-on-regression", is_flag=True, help="Exit 1 if there is a regression, and 3 if none could have shown."
)
@click.option(
    "--max-token-increase-percent",
    type=float,
    metavar="N",
    help="Exit 1 if the agent's tokens per trial rose by more, and 3 if they are not wholly known.",
)
@click.option("--max-cost-increase-percent", type=float, metavar="N", help="The same for its cost.")
@click.option(
    "--max-mib",
    type=click.FloatRange(0, 2**20, min_open=True),
    default=32,
    metavar="N",
    help="The largest report to read.  [default: 32]",
)
@verbose_option
def compare(
    before: Path,
    after: Path,
    name: str | None,
    output: Path | None,
    fail_on_regression: bool,
    max_mib: float,
    verbose: bool,
    **given: Any,
) -> int:
    """Compare two runs, without calling the agent.

    BEFORE and AFTER are report files, or output folders, of which the newest run is taken.
    A matrix is compared agent by agent, and a repository Skill by Skill.
    """
    from skilled import api
    from skilled_plugins.view_model.comparison_options import short_answer

    gc.disable()  # On two reports of 30 MiB, looking for cycles takes a third of the time, and there are none.
    [renderer] = api.load_renderers([name or "text"], colour=True, verbose=verbose).values()
    old, new = api.read_compared(before, max_mib), api.read_compared(after, max_mib)
    comparison = api.compare(old, new, **given)
    if output:
        api.write_comparison(output, comparison, old, new, name, verbose)
        click.echo(loggable(f"{short_answer(comparison, old, new)}\nComparison: {output}"), err=True)
    else:
        click.echo(api.render_comparison(renderer, comparison, old, new).rstrip("\n"))
    answers = [*(limit.status for limit in comparison.limits), *[comparison.verdict] * fail_on_regression]
    # What is known to have failed comes first.
    return min((EXIT_CODES[answer] for answer in answers if answer in EXIT_CODES), default=0)
