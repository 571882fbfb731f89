"""What `run` and `regrade` print."""

import shlex
from contextlib import suppress
from dataclasses import replace

import click

from skilled import api
from skilled.errors import loggable
from skilled.plugin.documents import display_path
from skilled_plugins.commands.common import say, warn
from skilled_plugins.wording import count, estimate


def run_and_print(request: api.Request, dry_run: bool = False) -> int:
    """Carry out a request, or only preview it, and return the exit code."""
    prepared = api.prepare(request)
    for notice in prepared.suite.notices:
        click.echo(loggable(notice), err=True)
    warn(prepared.warnings)
    if dry_run:
        _show_preview(prepared)
        return 0
    terminal = api.load_renderers(["text"], colour=True)["text"]
    outcome = prepared.run(observers="installed")
    reports = [report.model_copy(update={"warnings": []}) for report in outcome.results.reports]  # Said at the start.
    with suppress(OSError):  # A reader that has gone, as with `| head`, does not change how the run went.
        click.echo(terminal.render(replace(outcome.results, reports=reports)).rstrip("\n"))
        say("\nResults: " + "\n         ".join(map(display_path, outcome.files or outcome.folders[-1:])))
    for error in outcome.render_errors:
        click.echo(f"error: {loggable(error)}", err=True)
    if outcome.results.can_resume:
        stopped = f"Stopped: {outcome.stop.reason}\n" if outcome.stop else ""
        click.echo(loggable(f"{stopped}To run what is missing: {_resume_command(prepared, outcome)}"), err=True)
    return outcome.exit_code


def _resume_command(prepared: api.PreparedRun, outcome: api.Outcome) -> str:
    request = prepared.request
    words = [
        "skilled",
        "run",
        display_path(prepared.suite.path),
        "--resume",
        "--output-dir",
        display_path(outcome.folders[0]),
    ]
    if request.executor not in (None, "local"):
        words += [f"--executor={request.executor}"]
        words += [f"--executor-kwarg={key}={value}" for key, value in request.executor_kwargs.items()]
    words += [f"--event-log={display_path(request.event_log)}"] if request.event_log else []
    return shlex.join(words)


def _show_preview(prepared: api.PreparedRun) -> None:
    suite, preview, folder = prepared.suite, prepared.preview(), prepared.request.output_dir
    assert folder
    warn(preview.warnings)
    trials = ("" if preview.is_exact else "at least ") + count(preview.trials.total(), "trial")
    cases = [case for case in suite.cases if preview.trials[case.id]]
    widest = max((len(case.id) for case in cases), default=0)
    limits = {"--max-trials": preview.max_trials, "--max-cost": preview.max_cost}
    caps = [f"{flag} {value:.10g}" for flag, value in limits.items() if value]
    agents = ", ".join(agent.label or agent.engine.name for agent in suite.agents)
    lines = [
        f"Skill {suite.name} on {agents}, in the sandbox {suite.environment.type}",
        *(f"  {case.id:{widest}}  {case.title}".rstrip() for case in cases),
        f"Would run {trials}, {suite.parallelism} at once, into {display_path(folder.absolute())}.",
        estimate(preview.earlier_trials, preview.seconds, preview.cost_usd),
        *([f"The whole run is capped by {' and '.join(caps)}."] if caps else []),
    ]
    say("\n".join(lines))
