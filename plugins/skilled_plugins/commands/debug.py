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
    from skilled.api import load_renderers, render_into
    from skilled.errors import SkilledError
    from skilled.plugin import Results
    from skilled.plugin.documents import display_path
    from skilled.plugin.files import write_atomically
    from skilled_plugins.authoring.debug_judge import describe, read_sample
    from skilled_plugins.settings.judges import JudgeSettings

    renderers = load_renderers(formats)
    files = [output, *(output.parent / renderer.filename for renderer in renderers.values())]
    if len({file.resolve() for file in (input_json, *files)}) <= len(files):
        raise SkilledError("the input, the grading and each report need a file of their own; choose another --output")
    judges = JudgeSettings(judge_engine, judge_model)
    sample = read_sample(input_json, {"type": sandbox, "image": image}, {"name": engine, "model": model}, judges)
    warn(sample.warnings)
    output.parent.mkdir(parents=True, exist_ok=True)
    report = sample.grade(lambda message: warn([message]))
    row = report.case_results[0]
    assert row.grading, "there is a judge, and no fault"
    write_atomically(output, f"{row.grading.model_dump_json(indent=1)}\n".encode())
    written, errors = render_into(output.parent, Results([report]), renderers)
    warn(row.warnings)
    say("\n".join([*describe(row), *(f"wrote {display_path(file)}" for file in (output, *written))]))
    if errors:
        raise SkilledError("; ".join(errors))
