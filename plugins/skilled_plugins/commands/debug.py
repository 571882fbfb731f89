"""`skilled debug`."""

import os
import sys
from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import (
    PATH,
    env_file_option,
    judge_engine_option,
    judge_model_option,
    say,
    tell,
    warn,
)
from skilled_plugins.commands.grouped_options import GroupedOptions
from skilled_plugins.commands.trial_options import in_option, suite_option


@click.group()
def debug() -> None:
    """Try one part of a suite on its own."""


@debug.command(
    cls=GroupedOptions,
    groups={
        "What to write": "--output --report",
        "Which judge": "--engine --model --judge-engine --judge-model",
        "Where checks run": "--sandbox --image",
    },
)
@click.argument("input_json", type=PATH)
@click.option(
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    default="grading.json",
    show_default=True,
    help="Where to write the grading.",
)
@click.option("--report", "formats", multiple=True, metavar="FORMAT", help="Also write a report beside it.")
@click.option("--sandbox", default="none", show_default=True, metavar="NAME", help="Where scripts and judges run.")
@click.option("--image", metavar="NAME", help="The sandbox's image.")
@click.option("--engine", default="claude_code", show_default=True, metavar="NAME", help="For a judge that names none.")
@click.option("--model", metavar="NAME", help="For a judge that names none.")
@judge_engine_option
@judge_model_option
@env_file_option()
@verbose_option
def judge(
    input_json: Path,
    output: Path,
    formats: tuple[str, ...],
    sandbox: str,
    image: str | None,
    engine: str,
    model: str | None,
    judge_engine: str | None,
    judge_model: str | None,
    verbose: bool,
) -> None:
    """Grade a response that you supply, as a run would.

    INPUT_JSON holds case_id, final_message, exit_code and judge, and optionally prompt, expect, transcript,
    workspace_path and skill_dir. The exit code is 0 whatever the verdict.
    """
    from skilled.errors import SkilledError
    from skilled.plugin.documents import display_path
    from skilled_plugins.authoring.debug_judge import describe, read_sample
    from skilled_plugins.authoring.debug_outputs import GradingFiles
    from skilled_plugins.settings.judges import JudgeSettings

    files = GradingFiles(output, formats, input_json)
    judges = JudgeSettings(judge_engine, judge_model)
    sample = read_sample(input_json, {"type": sandbox, "image": image}, {"name": engine, "model": model}, judges)
    warn(sample.warnings)
    files.make_folder()
    report = sample.grade(lambda message: warn([message]))
    row, (written, errors) = report.case_results[0], files.write(report)
    warn(row.warnings)
    say("\n".join([*describe(row), *(f"wrote {display_path(file)}" for file in written)]))
    if errors:
        raise SkilledError("; ".join(errors))


@debug.command()
@click.argument("trial")
@click.argument("command", nargs=-1)
@in_option
@suite_option
@click.option("--sandbox", metavar="NAME", help="Where to open it.  [default: as in the run]")
@click.option("--image", metavar="NAME", help="The sandbox's image.")
@click.option("--pass-env", is_flag=True, help="Give commands the variables that the suite passes, credentials too.")
@verbose_option
def shell(
    trial: str,
    command: tuple[str, ...],
    where: Path | None,
    suite: Path | None,
    sandbox: str | None,
    image: str | None,
    pass_env: bool,
    verbose: bool,
) -> int:
    """Open a shell in a copy of a stored trial's workspace.

    TRIAL is a case's id, for its newest trial, or a trial's folder. A COMMAND after -- is run in place of the shell.
    The exit code is that of the shell or the command, and the copy is then removed.
    """
    from skilled.plugin.documents import display_path
    from skilled_plugins.authoring.debug_shell import StoredWorkspace
    from skilled_plugins.history.trials import find_trial

    stored = StoredWorkspace(found := find_trial(trial, where), suite, sandbox, image)
    warn(stored.warnings)
    is_at_terminal = os.isatty(0) and os.isatty(1)
    script = b"" if command or is_at_terminal else sys.stdin.buffer.read()
    with stored.opened(tell, pass_env) as copy:
        if is_at_terminal and not command and copy.has_terminal:
            place = f"{display_path(found.folder)}, in the sandbox {stored.environment.type}"
            say(f"This is a copy of the workspace of {place}. Type exit to leave and remove it.")
        if is_at_terminal and (copy.has_terminal or not command):
            return copy.attach(command)
        done = copy.run(command, script)
    click.echo(done.stdout, nl=False)
    click.echo(done.stderr, nl=False, err=True)
    warn(["the command was ended at the sandbox's limit of time or output"] * (done.ended != "exited"))
    return done.exit_code
