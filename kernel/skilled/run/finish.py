"""The end of a run: its rows become reports, which are saved before any renderer runs."""

from skilled.contract.report import Report
from skilled.errors import SkilledError
from skilled.plugin.files import write_atomically
from skilled.plugin.renderer import Renderer
from skilled.run.header import build_report
from skilled.run.loop import Loop
from skilled.run.outcome import Outcome
from skilled.run.results import RESULT, VERDICT, render_into, stored_results
from skilled.run.skill_creator import benchmark_json


def finish(loop: Loop, renderers: dict[str, Renderer]) -> Outcome:
    try:
        return _write_reports(loop, renderers)
    except OSError as error:
        place = loop.iterations[0].folder.parent
        advice = "The finished trials are kept: put that right, then run again with --resume"
        raise SkilledError(f"could not write the report in {place}: {error.strerror}. {advice}") from None


def _write_reports(loop: Loop, renderers: dict[str, Renderer]) -> Outcome:
    """The last iteration's pages cover the whole run."""
    folders = [iteration.folder for iteration in loop.iterations]
    reports = [_save_report(loop, index) for index in range(len(folders))]
    if verdict := loop.plan.verdict():
        write_atomically(folders[-1] / VERDICT, verdict.model_dump_json(indent=2).encode())
    results = stored_results(reports, folders, verdict)
    errors = []
    for folder, report in zip(folders[:-1], reports, strict=False):
        errors += render_into(folder, stored_results([report], [folder]), renderers)[1]
    files, last_errors = render_into(folders[-1], results, renderers)
    return Outcome(results, folders, files, loop.brake.stop, list(dict.fromkeys([*errors, *last_errors])))


def _save_report(loop: Loop, index: int) -> Report:
    iteration = loop.iterations[index]
    slots = iteration.manifest.reported
    rows = [loop.rows[index, *slot] for slot in slots if (index, *slot) in loop.rows]
    header = iteration.manifest.header.model_copy(update={"iteration": iteration.number})
    report = build_report(header, rows, len(slots), loop.brake.stop.reason if loop.brake.stop else None)
    write_atomically(iteration.folder / RESULT, report.json_pieces())
    write_atomically(iteration.folder / "benchmark.json", benchmark_json(report))
    return report
