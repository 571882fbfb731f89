"""From a request to a plan, a run and an exit code."""

from dataclasses import replace

import click

from skilled.api import Options
from skilled.contract.report import WITHOUT_SKILL
from skilled.contract.statistics import FEWEST_MOVED_CASES
from skilled.errors import loggable
from skilled.plugin.documents import shown
from skilled.run.hooks import Observers
from skilled.run.outcome import INCOMPLETE, Outcome
from skilled.run.plan import EveryCase, Plan
from skilled.run.results import load_renderers
from skilled.run.run import Run
from skilled.suite.suite import Suite
from skilled_plugins.commands.common import say, warn
from skilled_plugins.commands.running.request import Request, resume_command
from skilled_plugins.commands.suites import open_suite


def start(request: Request) -> int:
    outputs = [request.output_dir, *([request.options.event_log] if request.options.event_log else [])]
    suite = open_suite(request.suite_file, request.overrides, outputs)
    warn(suite.warnings)
    run = prepare(_plan(request, suite), request.options)
    if 0 < (paired := sum(slot == WITHOUT_SKILL for _, slot in run.plan.reported)) < FEWEST_MOVED_CASES:
        warn([f"a baseline of {paired} speaks for those cases alone; other tasks need {FEWEST_MOVED_CASES}"])
    if not request.dry_run:
        return carry_out(run)
    from skilled_plugins.commands.running.dry_run import describe

    say(describe(run, request.resumed))
    return 0


def _plan(request: Request, suite: Suite) -> Plan:
    if request.against is not None:
        from skilled_plugins.commands.against.plan import Against

        plan = Against(suite, request.against, max_trials=request.options.max_trials)
        warn(plan.warnings() if request.dry_run else ())
        return plan
    if request.reuse_days:
        from skilled_plugins.commands.running.reuse import ReuseBaseline

        return ReuseBaseline(suite, request.iterations or 1, request.output_dir, request.reuse_days)
    return EveryCase(suite, request.iterations or 1)


def prepare(plan: Plan, options: Options) -> Run:
    return Run(plan, replace(options, formats=options.formats or plan.suite.settings.report.formats or ["json"]))


def carry_out(run: Run) -> int:
    terminal = load_renderers(["text"], colour=True)["text"]
    outcome = run.execute(Observers.installed(run.options))
    click.echo(terminal.render(outcome.results).rstrip("\n"))
    say(f"\nResults: {', '.join(map(shown, outcome.files or outcome.folders[-1:]))}")
    for error in outcome.render_errors:
        click.echo(f"error: {loggable(error)}", err=True)
    if _has_more_to_do(outcome):
        capped = outcome.stop and outcome.stop.exit_code == INCOMPLETE
        command = resume_command(run.plan.suite.path, run.options, with_caps=not capped)
        stopped = f"Stopped: {outcome.stop.reason}\n" if outcome.stop else ""
        click.echo(loggable(f"{stopped}To run what is missing: {command}"), err=True)
    return outcome.exit_code


def _has_more_to_do(outcome: Outcome) -> bool:
    results = outcome.results
    if results.verdict:
        return results.verdict.verdict == "incomplete"
    return not all(report.complete for report in results.reports) or any(row.is_missing for row in results.rows)
