"""`skilled report`."""

from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import PATH, format_option, say, tell

MAX_MIB = 1024


@click.command()
@click.argument("result", type=PATH, required=False)
@format_option
@click.option("--output-dir", type=click.Path(path_type=Path, file_okay=False), help="[default: beside RESULT]")
@verbose_option
def report(result: Path | None, formats: tuple[str, ...], output_dir: Path | None, verbose: bool) -> None:
    """Show stored results, or write them in other formats.

    RESULT is a result.json, or the folder of an iteration or an optimization. For a Skill, a repository or an output
    folder, the newest run is taken. By default it is the current folder.
    """
    from skilled import api
    from skilled.contract.folders import SUMMARY
    from skilled.errors import SkilledError
    from skilled.plugin.documents import display_path
    from skilled_plugins.history.newest import newest_results
    from skilled_plugins.history.optimizations import optimization_meant

    named, result = result, newest_results(result)
    if result != named:
        tell(f"The newest run is in {display_path(result)}")
    elif result.name == "report.json" and (result.parent / SUMMARY).is_file():
        result = result.parent / SUMMARY
    if optimization := optimization_meant(result):
        _report_optimization(optimization, formats, output_dir)
        return
    renderers = api.load_renderers(formats or (["json"] if output_dir else []), verbose=verbose)
    is_repository = result.name == SUMMARY or (result / SUMMARY).is_file()
    if not renderers:
        click.echo((_repository_text(result) if is_repository else _text(result, verbose)).rstrip("\n"))
        return
    folder = output_dir or (result if result.is_dir() else result.parent)
    if any((folder / renderer.filename).resolve() == result.resolve() for renderer in renderers.values()):
        raise SkilledError(f"that would overwrite {display_path(result)} itself; choose another --output-dir")
    if is_repository:
        files, errors = api.write_repository_reports(folder, api.read_repository_results(result, MAX_MIB), renderers)
    else:
        results = api.read_results(result, MAX_MIB)
        folder.mkdir(parents=True, exist_ok=True)
        files, errors = api.render_into(folder, results, renderers)
    for file in files:
        say(display_path(file))
    if errors:
        raise SkilledError("; ".join(errors))


def _report_optimization(folder: Path, formats: tuple[str, ...], output_dir: Path | None) -> None:
    from skilled.plugin.documents import display_path
    from skilled_plugins.authoring.optimization_reports import renderers_for, write_reports
    from skilled_plugins.authoring.optimizing import describe
    from skilled_plugins.optimization.folders import REPORT, read_report, save_report

    found, renderers = read_report(folder), renderers_for(formats)
    if not (formats or output_dir):
        say(describe(found))
        return
    (target := output_dir or folder).mkdir(parents=True, exist_ok=True)
    files = write_reports(target, found, renderers)
    if "json" in formats or not formats:
        if target.resolve() != folder.resolve():
            save_report(target, found)
        files.append(target / REPORT)
    for file in files:
        say(display_path(file))


def _text(result: Path, verbose: bool) -> str:
    from skilled import api
    from skilled.errors import loggable
    from skilled_plugins.wording import one_line

    text, runs = api.load_renderers(["text"], colour=True, verbose=verbose)["text"], api.read_runs(result, MAX_MIB)
    titles = [f"== {loggable(one_line(run.report.skill_name))} ==\n" if len(runs) > 1 else "" for run in runs]
    return "\n".join(title + text.render(run) for title, run in zip(titles, runs, strict=True))


def _repository_text(result: Path) -> str:
    from skilled import api

    text = api.load_renderers(["text"], colour=True)["text"]
    return text.render_repository(api.read_repository_results(result, MAX_MIB)) or ""
