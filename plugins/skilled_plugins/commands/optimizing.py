"""What `optimize` prints."""

import shlex
from contextlib import suppress
from pathlib import Path

import click

from skilled.api import Request, SkilledError
from skilled.plugin.documents import display_path
from skilled_plugins.authoring import optimizing
from skilled_plugins.authoring.optimization_reports import renderers_for, write_reports
from skilled_plugins.authoring.optimizing import GoalName, OptimizeReport
from skilled_plugins.authoring.optimizing.running import to_resume
from skilled_plugins.commands.common import say, tell, warn
from skilled_plugins.commands.running import options_to_repeat
from skilled_plugins.optimization.folders import PATCH, REPORT
from skilled_plugins.wording import count, estimate


def preview_and_print(request: Request, goal: GoalName | None) -> int:
    prepared = optimizing.prepare(request, goal, run_programs=False)
    preview, suite = prepared.preview(), prepared.suite
    warn([*prepared.warnings, *preview.warnings])
    caps = [f"{count(preview.trials.total(), 'trial')}"] if preview.max_trials else []
    caps += [f"${preview.max_cost:.10g}"] if preview.max_cost else []
    say(f"Skill {suite.name} on {suite.engine.name}, in the sandbox {suite.environment.type}")
    say("\n".join(prepared.outlook))
    say(f"Would spend at most {' and '.join(caps)}, into {display_path(prepared.folder.absolute())}.")
    if preview.max_trials:
        say(estimate(preview.earlier_trials, preview.seconds, preview.cost_usd))
    return 0


def optimize_and_print(request: Request, goal: GoalName | None, applies: bool, as_json: bool) -> int:
    if applies and request.resume:
        folder, _, found = to_resume(request, goal)
        # A kill may have left the Skill partly changed, which a resume would take for an edit.
        if found and found.verdict == "improved" and not found.can_resume:
            return apply_and_print(request.replace(output_dir=folder), as_json)
    prepared = optimizing.prepare(request, goal)
    warn(prepared.warnings)
    tell("\n".join(prepared.outlook))
    done = prepared.run(observers="installed")
    report, folder = done.report, done.folder
    try:
        if applies and report.verdict == "improved" and not done.was_interrupted:
            report = optimizing.apply(folder)
    except SkilledError:
        _show(report, folder, as_json)
        raise
    _show(report, folder, as_json)
    words = ["skilled", "optimize", "--output-dir", display_path(folder)]
    if report.can_resume:
        words += ["--resume", *["--apply"] * applies, *options_to_repeat(request)]
        tell(f"To go on: {shlex.join(words)}")
    if report.verdict == "improved" and not report.applied:
        tell(f"The Skill has not been changed. To do that: {shlex.join([*words, '--apply'])}")
    return done.exit_code


def apply_and_print(request: Request, as_json: bool) -> int:
    folder, renderers = optimizing.newest_finished(request), renderers_for(request.formats)
    write_reports(folder, report := optimizing.apply(folder), renderers)
    _show(report, folder, as_json)
    return 0


def _show(report: OptimizeReport, folder: Path, as_json: bool) -> None:
    with suppress(OSError):  # A reader that has gone, as with `| head`, does not change how it went.
        if as_json:
            click.echo(report.model_dump_json(indent=2, ensure_ascii=True))
            return
        files = [folder / REPORT, *[folder / PATCH] * bool(report.patch), *sorted(folder.glob("report.*"))]
        if report.applied:
            say(f"The change has been applied to the Skill {report.skill_name}.")
        say(f"{optimizing.describe(report)}\n\nResults: " + "\n         ".join(map(display_path, files)))
