"""What `run` and `regrade` print."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skilled import api
from skilled.contract.folders import SUMMARY
from skilled.plugin.documents import display_path
from skilled_plugins.commands.common import say, tell, tell_errors, warn
from skilled_plugins.wording import count, estimate

if TYPE_CHECKING:
    from skilled.api import PreparedRepository

_CAP_OPTIONS = {"max_trials": "--max-trials", "max_cost": "--max-cost"}


def run_and_print(request: api.Request, dry_run: bool = False) -> int:
    """Carry out a request, or only preview it, and return the exit code."""
    try:
        prepared = api.prepare(request, say_moved=None if dry_run else tell)
    except api.NothingToRun as nothing:
        say(str(nothing))
        return 0
    except SystemExit as error:  # With the code 0, a run that never began would pass.
        raise api.SkilledError(f"a plugin called sys.exit({error.code!r}) before the run began") from error
    for notice in prepared.notices:
        tell(notice)
    warn(prepared.warnings)
    if isinstance(prepared, api.PreparedRun):
        return _preview_suite(prepared) if dry_run else _run_suite(prepared)
    return _preview_repository(prepared) if dry_run else _run_repository(prepared)


def _run_suite(prepared: api.PreparedRun) -> int:
    terminal = api.load_renderers(["text"], colour=True, verbose=prepared.request.verbose)["text"]
    outcome = prepared.run(observers="installed")
    reports = [report.model_copy(update={"warnings": []}) for report in outcome.results.reports]  # Said at the start.
    _show(terminal.render(replace(outcome.results, reports=reports)), outcome.files or outcome.folders[-1:])
    place = [display_path(prepared.suite.path), "--resume", "--output-dir", display_path(outcome.folders[0])]
    return _end(outcome, prepared.request, place)


def _run_repository(prepared: "PreparedRepository") -> int:
    terminal = api.load_renderers(["text"], colour=True)["text"]
    _show_broken(prepared)
    outcome = prepared.run(observers="installed")
    _show(terminal.render_repository(outcome.results) or "", [outcome.folder / SUMMARY, *outcome.files])
    return _end(outcome, prepared.request, ["--resume", "--output-dir", display_path(outcome.folder)])


def _show_broken(prepared: "PreparedRepository") -> bool:
    from skilled.contract.alike import each_once

    broken = each_once((skill.name, str(skill.reason)) for skill in prepared.skills if skill.verdict == "error")
    tell_errors(broken)
    return bool(broken)


def _show(report: str, files: Sequence[Path]) -> None:
    with suppress(OSError):  # A reader that has gone, as with `| head`, does not change how the run went.
        click.echo(report.rstrip("\n"))
        say("\nResults: " + "\n         ".join(map(display_path, files)))


def _end(outcome: api.Outcome | api.RepositoryOutcome, request: api.Request, to_resume: list[str]) -> int:
    tell_errors(outcome.render_errors)
    if outcome.results.can_resume:
        words = ["skilled", "run", *to_resume, *options_to_repeat(request)]
        stopped = f"Stopped: {stop.reason}\n" if (stop := outcome.stop) else ""
        # Only the user may raise a cap, so the command leaves it as it is.
        cap = f", add a higher {_CAP_OPTIONS[stop.cap]} to" if stop and stop.cap else ""
        tell(f"{stopped}To run what is missing{cap}: {shlex.join(words)}")
    return outcome.exit_code


def options_to_repeat(request: api.Request) -> Iterator[str]:
    """The options that a resume must be given again, since a run does not store them."""
    if request.executor not in (None, "local"):
        yield f"--executor={request.executor}"
        yield from (f"--executor-kwarg={key}={value}" for key, value in request.executor_kwargs.items())
    if request.event_log:
        yield f"--event-log={display_path(request.event_log)}"
    if request.env_file:
        yield f"--env-file={display_path(request.env_file)}"


def _preview_suite(prepared: api.PreparedRun) -> int:
    suite, preview = prepared.suite, prepared.preview()
    agents = ", ".join(agent.label or agent.engine.name for agent in suite.agents)
    heading = f"Skill {suite.name} on {agents}, in the sandbox {suite.environment.type}"
    cases = {case.id: case.title for case in suite.cases if preview.trials[case.id]}
    _show_preview(heading, cases, preview, prepared.request)
    return 0


def _preview_repository(prepared: "PreparedRepository") -> int:
    from skilled_plugins.repository_wording import VERDICTS

    has_broken, preview, skills = _show_broken(prepared), prepared.preview(), {}
    for skill in prepared.skills:
        plan = prepared.plans.get(skill.name)
        trials = _trials(preview.trials[skill.name], plan.size is not None) if plan else VERDICTS[skill.verdict]
        skills[skill.name] = f"new, {trials}" if plan and skill.change == "new" else trials
    _show_preview(f"{count(len(skills), 'Skill')} in {prepared.name}", skills, preview, prepared.request)
    return int(has_broken)


def _trials(number: int, is_exact: bool) -> str:
    return ("" if is_exact else "at least ") + count(number, "trial")


def _show_preview(heading: str, parts: dict[str, str], preview: "api.Preview", request: api.Request) -> None:
    assert request.output_dir
    warn(preview.warnings)
    trials, widest = _trials(preview.trials.total(), preview.is_exact), max(map(len, parts), default=0)
    caps = [f"{option} {value:.10g}" for cap, option in _CAP_OPTIONS.items() if (value := getattr(preview, cap))]
    width = "as many at once as there is room for" if preview.is_auto else f"{preview.parallelism} at once"
    lines = [
        heading,
        *(f"  {name:{widest}}  {about}".rstrip() for name, about in parts.items()),
        f"Would run {trials}, {width}, into {display_path(request.output_dir.absolute())}.",
        estimate(preview.earlier_trials, preview.seconds, preview.cost_usd),
        *([f"The time is for {preview.parallelism} at once."] if preview.is_auto and preview.seconds else []),
        *filter(None, [preview.advice]),
        *([f"The whole run is capped by {' and '.join(caps)}."] if caps else []),
    ]
    say("\n".join(lines))
