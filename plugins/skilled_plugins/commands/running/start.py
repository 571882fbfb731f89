"""From a request to a plan, a run and an exit code."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import click

from skilled.api import Options, run_suite
from skilled.contract.report import WITHOUT_SKILL
from skilled.contract.statistics import FEWEST_MOVED_CASES
from skilled.errors import loggable
from skilled.plugin.documents import shown
from skilled.run.plan import EveryCase, Plan
from skilled.run.results import load_renderers
from skilled.run.run import Run
from skilled.run.store import Iteration
from skilled.run.stored_runs import has_more_to_do
from skilled.suite.suite import Suite
from skilled_plugins.commands.common import say, warn
from skilled_plugins.commands.running.request import Request, resume_command
from skilled_plugins.commands.suites import open_suite


def start(request: Request) -> int:
    outputs = [request.output_dir, *([request.options.event_log] if request.options.event_log else [])]
    suite = open_suite(request.suite_file, request.overrides, outputs)
    warn(suite.warnings)
    plan = _plan(request, suite)
    warn(_doubts(plan))
    if not request.dry_run:
        return carry_out(plan, request.options)
    from skilled_plugins.commands.running.dry_run import describe

    say(describe(Run(plan, request.options)))
    return 0


def _doubts(plan: Plan) -> Iterator[str]:
    paired = sum(slot == WITHOUT_SKILL for _, slot in plan.reported)
    if plan.suite.settings.benchmark.enabled and not paired:
        yield "there is no baseline, since every case is a trigger test. Add a case with a task and a check."
    elif 0 < paired < FEWEST_MOVED_CASES:
        yield f"with fewer than {FEWEST_MOVED_CASES} cases, a baseline cannot show that the Skill helps on other tasks."


def _plan(request: Request, suite: Suite) -> Plan:
    if request.against is not None:
        from skilled_plugins.commands.against.plan import Against

        plan = Against(suite, request.against, max_trials=request.options.max_trials)
        warn(plan.warnings() if request.dry_run else ())
        return plan
    if request.stored and (source := request.stored.choices.get("regrade_of")):
        from skilled_plugins.commands.running.regrade import Regrade

        return Regrade(suite, Iteration(request.output_dir / str(source)), resumed=True)
    if request.reuse_days:
        from skilled_plugins.commands.running.reuse import ReuseBaseline

        return ReuseBaseline(suite, request.iterations or 1, request.output_dir, request.reuse_days)
    return EveryCase(suite, request.iterations or 1)


def carry_out(plan: Plan, options: Options) -> int:
    terminal = load_renderers(["text"], colour=True)["text"]
    formats = options.formats or plan.suite.settings.report.formats or ["json"]
    outcome = run_suite(plan, replace(options, formats=formats), observers="installed")
    reports = [report.model_copy(update={"warnings": []}) for report in outcome.results.reports]  # Said at the start.
    with suppress(OSError):  # A reader that has gone, as with `| head`, does not change how the run went.
        click.echo(terminal.render(replace(outcome.results, reports=reports)).rstrip("\n"))
        say("\nResults: " + "\n         ".join(map(shown, outcome.files or outcome.folders[-1:])))
    for error in outcome.render_errors:
        click.echo(f"error: {loggable(error)}", err=True)
    if has_more_to_do(outcome.results):
        command = resume_command(plan.suite.path, outcome.folders[0], options)
        stopped = f"Stopped: {outcome.stop.reason}\n" if outcome.stop else ""
        click.echo(loggable(f"{stopped}To run what is missing: {command}"), err=True)
    return outcome.exit_code
