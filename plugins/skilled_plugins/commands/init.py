"""`skilled init`."""

from pathlib import Path
from typing import Any

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.choice_options import choice_options
from skilled_plugins.commands.common import (
    PATH,
    above_zero,
    effort_option,
    env_file_option,
    judge_engine_option,
    judge_model_option,
    provider_option,
    say,
    tell,
    warn,
)
from skilled_plugins.commands.grouped_options import GroupedOptions


@click.command(
    cls=GroupedOptions,
    groups={
        "What the suite runs on": "--engine --sandbox --image",
        "What to draft": "--draft --try --iteration",
        "What drafting spends": "--dry-run --max-cost --max-trials",
        "Which models draft and judge": "--model --effort --provider --judge-engine --judge-model",
    },
)
@click.argument("skill", type=PATH, default=".")
@choice_options
@click.option("--draft", "wanted", type=int, metavar="N", help="Have the agent write N cases, which costs money.")
@click.option("--model", metavar="NAME", help="The model that drafts, and that the drafts are tried on.")
@provider_option
@effort_option
@judge_engine_option
@judge_model_option
@click.option("--try", "tries", is_flag=True, help="Then run the drafts with and without the Skill.")
@click.option("--iteration", "iterations", type=click.IntRange(1, 1000), metavar="N", help="Try each draft N times.")
@click.option("--max-trials", type=click.IntRange(1), metavar="N", help="Stop after N turns, judge calls and trials.")
@click.option(
    "--max-cost", type=float, callback=above_zero, metavar="USD", help="Start no call that could spend more than this."
)
@click.option("--dry-run", is_flag=True, help="Show what drafting would do.")
@env_file_option()
@verbose_option
def init(
    skill: Path,
    engine: str | None,
    sandbox: str | None,
    image: str | None,
    wanted: int | None,
    verbose: bool,
    **for_drafting: Any,
) -> int:
    """Write a first suite for a Skill, or have the agent draft cases.

    SKILL is the folder with the SKILL.md; by default, this one. Nothing is overwritten. With --draft, the cases that
    pass `skilled check` are added to the Skill's suite, or to a new one. Without it, only --engine, --sandbox and
    --image apply.
    """
    if wanted is not None:
        return _draft(skill, wanted, engine=engine, sandbox=sandbox, image=image, **for_drafting)
    for option in click.get_current_context().command.params:
        if for_drafting.get(str(option.name)):
            raise click.UsageError(f"{option.opts[0]} needs --draft")
    _write_starter(skill, engine, sandbox, image)
    return 0


def _write_starter(skill: Path, engine: str | None, sandbox: str | None, image: str | None) -> None:
    import shlex

    from skilled.plugin.documents import display_path
    from skilled_plugins.authoring.first_suite import write_first_suite

    skill, choice, files, importable = write_first_suite(skill, engine, sandbox, image)
    say(f"Wrote a suite for {choice.engine.name} in the sandbox {choice.environment.type}:")
    say("\n".join(f"  {display_path(path)}" for path in files))
    warn(choice.advice)
    for tests in importable:
        say(f"To bring in the tests that you have: {shlex.join(['skilled', 'import', display_path(tests), '--add'])}")
    say(f"Next: {shlex.join(['skilled', 'run', *([] if skill == Path() else [display_path(skill)])])}")


def _draft(skill: Path, wanted: int, tries: bool, iterations: int | None, **given: Any) -> int:
    from skilled.api import Overrides
    from skilled_plugins.authoring import drafting

    if iterations and not tries:
        raise click.UsageError("--iteration needs --try")
    overrides = Overrides(**{name: given.pop(name) for name in given.keys() & Overrides.model_fields.keys()})
    report = drafting.draft(
        skill,
        wanted,
        overrides,
        drafting.DraftOptions(tries=iterations or int(tries), **given),
        say=tell,
        observers="installed",
    )
    say(drafting.describe(report))
    return report.exit_code
