"""`skilled report`."""

from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import PATH, format_option, say

MAX_MIB = 1024


@click.command()
@click.argument("result", type=PATH, required=False)
@format_option
@click.option("--output-dir", type=click.Path(path_type=Path, file_okay=False), help="[default: beside RESULT]")
@verbose_option
def report(result: Path | None, formats: tuple[str, ...], output_dir: Path | None, verbose: bool) -> None:
    """Show stored results, or write them in other formats.

    RESULT is a result.json, an iteration's folder or an output folder; by default, that of the Skill here.
    """
    from skilled.api import find_suite, load_renderers, read_results, read_runs, render_into
    from skilled.contract.folders import default_output_dir
    from skilled.errors import SkilledError, loggable
    from skilled.plugin.documents import display_path
    from skilled.plugin.skill_md import skill_root
    from skilled_plugins.wording import one_line

    result = result or default_output_dir(skill_root(find_suite(Path())))
    renderers = load_renderers(formats or (["json"] if output_dir else []))
    if not renderers:
        text, runs = load_renderers(["text"], colour=True)["text"], read_runs(result, MAX_MIB)
        titles = [f"== {loggable(one_line(run.report.skill_name))} ==\n" if len(runs) > 1 else "" for run in runs]
        click.echo("\n".join(title + text.render(run) for title, run in zip(titles, runs, strict=True)).rstrip("\n"))
        return
    results = read_results(result, MAX_MIB)
    folder = output_dir or (result if result.is_dir() else result.parent)
    if any((folder / renderer.filename).resolve() == result.resolve() for renderer in renderers.values()):
        raise SkilledError(f"that would overwrite {display_path(result)} itself; choose another --output-dir")
    folder.mkdir(parents=True, exist_ok=True)
    files, errors = render_into(folder, results, renderers)
    for file in files:
        say(display_path(file))
    if errors:
        raise SkilledError("; ".join(errors))
