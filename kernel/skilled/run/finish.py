"""The end of a run: its rows become reports, which are saved before any renderer runs."""

from collections.abc import Callable

from skilled.contract.folders import RESULT, VERDICT
from skilled.contract.report import Report
from skilled.contract.verdict import Verdict
from skilled.errors import SkilledError
from skilled.plugin.files import write_atomically
from skilled.plugin.renderer import Renderer
from skilled.run.header import now
from skilled.run.loop import Loop
from skilled.run.outcome import Outcome
from skilled.run.results import remove_covered_reports, render_into, stored_results


def finish(loop: Loop, renderers: dict[str, Renderer], hide: Callable[[Verdict], Verdict]) -> Outcome:
    """Write the reports of a loop that is over. `hide` takes the run's credentials out of a verdict."""
    try:
        return _write_reports(loop, renderers, hide)
    except OSError as error:
        place = loop.iterations[0].folder.parent
        advice = "The finished trials are kept: put that right, then run again with --resume"
        raise SkilledError(f"could not write the report in {place}: {error.strerror}. {advice}") from None


def _write_reports(loop: Loop, renderers: dict[str, Renderer], hide: Callable[[Verdict], Verdict]) -> Outcome:
    """The last iteration's pages cover the whole run."""
    folders = [iteration.folder for iteration in loop.iterations]
    reports = [_save_report(loop, index) for index in range(len(folders))]
    if verdict := loop.plan.verdict():
        verdict = hide(verdict)  # It may quote the Skill.
        write_atomically(folders[-1] / VERDICT, verdict.model_dump_json(indent=2).encode())
    suite_file = loop.plan.suite.path
    results = stored_results(reports, folders, suite_file, verdict)
    errors, for_each_part = [], {name: each for name, each in renderers.items() if not each.one_for_each_run}
    remove_covered_reports(folders[:-1], renderers.values())
    for folder, report in zip(folders[:-1], reports, strict=False):
        errors += render_into(folder, stored_results([report], [folder], suite_file), for_each_part)[1]
    files, last_errors = render_into(folders[-1], results, renderers)
    asked = {renderers[name].filename for name in loop.plan.request.formats}
    files = [file for file in files if file.name in asked]
    return Outcome(results, folders, files, loop.stop_signal.stop, list(dict.fromkeys([*errors, *last_errors])))


def _save_report(loop: Loop, index: int) -> Report:
    iteration = loop.iterations[index]
    rows = {place: loop.rows.get((index, *place)) for place in iteration.manifest.reported}
    report = iteration.manifest.report(rows, stop.reason if (stop := loop.stop_signal.stop) else None)
    report.iteration, report.end_time = iteration.number, now()
    write_atomically(iteration.folder / RESULT, report.json_pieces())
    return report
