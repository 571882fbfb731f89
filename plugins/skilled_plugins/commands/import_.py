"""`skilled import`."""

from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.choice_options import choice_options
from skilled_plugins.commands.common import FOLDER, PATH, say, warn


@click.command("import")
@click.argument("file", type=PATH)
@click.option("--output", type=FOLDER, metavar="DIR", help="Where eval.yaml and cases/ go.  [default: beside FILE]")
@click.option("--add", is_flag=True, help="Add the cases to the suite that is already there.")
@click.option("--turns", type=click.IntRange(1), metavar="N", help="Of a session, keep only your first N messages.")
@choice_options
@verbose_option
def import_(
    file: Path,
    output: Path | None,
    add: bool,
    turns: int | None,
    engine: str | None,
    sandbox: str | None,
    image: str | None,
    verbose: bool,
) -> None:
    """Convert another tool's tests into a suite, or a session into a case.

    FILE is an evals.json, a trigger set, a folder of `claude plugin eval` cases, or the .jsonl file of a Claude Code or
    Codex session, whose case goes to the Skill that you are in. Nothing is overwritten, and whatever cannot be carried
    over is listed.
    """
    from skilled_plugins.authoring.import_tests import import_tests

    warnings, summary = import_tests(file, output, add, engine, sandbox, image, turns)
    warn(warnings)
    say("\n".join(summary))
