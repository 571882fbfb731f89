"""`skilled compare`."""

import gc
from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import PATH, installed

EXIT_CODES = {"regressed": 1, "incomplete": 3}


@click.command()
@click.argument("before", type=PATH)
@click.argument("after", type=PATH)
@click.option(
    "--format",
    "name",
    default="text",
    metavar="NAME",
    shell_complete=installed("renderers"),
    help="text (the default), json, markdown or html.",
)
@click.option(
    "--fail-on-regression", is_flag=True, help="Exit 1 if there is a regression, and 3 if none could have shown."
)
@click.option(
    "--max-mib",
    type=click.FloatRange(0, 2**20, min_open=True),
    default=32,
    metavar="N",
    help="The largest report to read.  [default: 32]",
)
@verbose_option
def compare(before: Path, after: Path, name: str, fail_on_regression: bool, max_mib: float, verbose: bool) -> int:
    """Compare two runs, without calling the agent.

    BEFORE and AFTER are report files, or output folders, of which the newest run is taken.
    A matrix is compared agent by agent.
    """
    from skilled import api

    gc.disable()  # On two reports of 30 MiB, looking for cycles takes a third of the time, and there are none.
    renderer = api.load_renderers([name], colour=True, verbose=verbose)[name]
    old, new = api.read_results(before, max_mib), api.read_results(after, max_mib)
    comparison = api.compare(old, new)
    click.echo(renderer.render_comparison(comparison, old, new).rstrip("\n"))
    if not fail_on_regression:
        return 0
    return EXIT_CODES.get(comparison.verdict, 0)
