"""`skilled debug`."""

from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import PATH, judge_engine_option, judge_model_option, say, warn


@click.group()
def debug() -> None:
    """Try one part of a suite on its own."""


@debug.command()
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
