"""A repository's run on disk: summary.json and the reports, beside one output folder for each Skill."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from skilled import entry_points
from skilled.contract.coverage import unused_in_tasks
from skilled.contract.folders import REPOSITORY_MANIFEST, STORE, SUMMARY
from skilled.contract.report import FORMAT_VERSION
from skilled.contract.summary import Change, RepositorySummary, SkillSummary, by_urgency
from skilled.contract.usage import Record
from skilled.errors import SkilledError
from skilled.plugin.documents import Document, display_path, refuse
from skilled.plugin.files import MIB, StrPath, write_atomically
from skilled.plugin.locks import locked
from skilled.plugin.renderer import Renderer, RepositoryResults, Results
from skilled.plugin.request import Request
from skilled.run.outcome import Outcome
from skilled.run.results import (
    MAX_REPORT_MIB,
    load_renderers,
    read_results,
    read_with_reports,
    remove_covered_reports,
    render_into,
    write_formats,
)
from skilled.run.store import Iteration, iterations_in
from skilled.run.stored_runs import StoredRun, run_of

MAX_BYTES = 32 * MIB
_WRITTEN_REPORTS = f"{STORE}/reports.txt"
_OUR_IGNORE_FILE = "# What skilled writes here.\n"


class RepositoryManifest(Record):
    """What a resume needs to know of the newest run in an output folder."""

    format_version: int = Field(FORMAT_VERSION, le=FORMAT_VERSION)
    run_id: str
    start_time: str
    paths: list[str]
    """Relative to the output folder."""
    request: Request
    """What was asked, less the paths, and less what only concerns one command."""
    changes: dict[str, Change] = Field(default_factory=dict)
    """By Skill, in a run against an earlier version."""
    verdicts_in_run: int = 1
    env_file: str | None = None
    """As in an iteration's manifest."""


def read_repository_manifest(output_dir: Path) -> RepositoryManifest:
    if not (file := output_dir / REPOSITORY_MANIFEST).exists():
        raise SkilledError(f"there is no run of a repository to resume in {display_path(output_dir)}")
    return Document.from_json(file, MAX_BYTES).read(RepositoryManifest)


def stored_request(output_dir: Path) -> Request:
    """What was asked of the run that a resume in this folder would continue, less its paths."""
    return read_repository_manifest(output_dir).request


def stored_runs(output_dir: Path, run_id: str) -> dict[str, StoredRun]:
    """The runs of the Skills that a repository's run has started, by name."""
    runs = {}
    for name in os.listdir(output_dir):
        ours = (each for each in iterations_in(output_dir / name) if each.manifest.part_of == run_id)
        if newest := next(ours, None):
            runs[name] = run_of(newest)
    return runs


def read_summary(output_dir: StrPath) -> RepositorySummary:
    """The summary.json in a repository's output folder."""
    summary = Document.from_json(file := Path(output_dir, SUMMARY), MAX_BYTES).read(RepositorySummary)
    for place in (skill.results for skill in summary.skills if skill.results):
        if os.path.isabs(place) or ".." in place.split("/"):
            raise refuse(file, f"names results outside its folder: {place}")
    return summary


def save_summary(output_dir: Path, summary: RepositorySummary) -> None:
    write_atomically(output_dir / SUMMARY, summary.model_dump_json(indent=2).encode() + b"\n")


def require_own_summary(output_dir: Path) -> None:
    """Refuse a folder whose summary.json is someone else's, since a run would replace it."""
    try:
        if (output_dir / SUMMARY).exists():
            read_summary(output_dir)
    except SkilledError:
        raise refuse(output_dir / SUMMARY, "is not one of skilled's. Move it, or choose another --output-dir") from None


def remove_reports(output_dir: Path) -> None:
    """Remove the reports that were written for the folder's last run, and no other file."""
    for name in _written_reports(output_dir):
        (output_dir / os.path.basename(name)).unlink(missing_ok=True)
    (output_dir / _WRITTEN_REPORTS).unlink(missing_ok=True)


def _written_reports(output_dir: Path) -> list[str]:
    listing = output_dir / _WRITTEN_REPORTS
    return listing.read_text("utf-8").splitlines() if listing.exists() else []


def hide_from_git(output_dir: Path, names: Iterable[str]) -> None:
    """Have git ignore these, and nothing of the user's. A .gitignore of theirs is left as it is."""
    file = output_dir / ".gitignore"
    text = file.read_text("utf-8", "replace") if file.exists() else _OUR_IGNORE_FILE
    if text.startswith(_OUR_IGNORE_FILE):
        lines = dict.fromkeys([*text.splitlines(), *(f"/{name}" for name in (file.name, *names))])
        write_atomically(file, "".join(f"{line}\n" for line in lines).encode())


def read_repository_results(path: StrPath, max_mib: float = MAX_REPORT_MIB) -> RepositoryResults:
    """Read the newest run in a repository's output folder."""
    folder = Path(path).parent if Path(path).name == SUMMARY else Path(path)
    summary = read_summary(folder)
    places = {skill.name: skill.results for skill in summary.skills if skill.results}
    runs = {name: _run_in(folder / place, max_mib) for name, place in places.items()}
    return RepositoryResults(summary, runs)


def record_outcome(skill: SkillSummary, outcome: Outcome, trials: int) -> None:
    """Fill in what became of a Skill whose run has ended."""
    skill.verdict, skill.trials = outcome.verdict, trials
    skill.results = f"{skill.name}/{outcome.folders[-1].name}"
    skill.reason = outcome.stop.reason if outcome.stop else "; ".join(outcome.render_errors) or None
    skill.never_loaded = not outcome.results.verdict and unused_in_tasks(outcome.results.reports)


def update_repository(run_id: str, outcome: Outcome, trials: int) -> list[str]:
    """Bring a repository's summary and reports up to date after one of its Skills was resumed alone.

    Returns the errors of the formats. Nothing is done if the folder's newest run is another, or is under way.
    """
    output_dir, name = (own := outcome.folders[-1].resolve().parent).parent, own.name
    with suppress(BlockingIOError, FileNotFoundError, SkilledError), locked(output_dir / STORE, wait=False):
        summary = read_summary(output_dir)
        if summary.run_id == run_id and (skill := next((each for each in summary.skills if each.name == name), None)):
            record_outcome(skill, outcome, trials)
            summary.skills = by_urgency(summary.skills)
            summary.verdict = summary.skills[0].verdict
            if all(each.verdict != "incomplete" for each in summary.skills):
                summary.stop_reason = None
            save_summary(output_dir, summary)
            written, installed = _written_reports(output_dir), load_renderers(entry_points.names("renderers"))
            renderers = {name: each for name, each in installed.items() if each.filename in written}
            return render_repository_into(output_dir, read_repository_results(output_dir), renderers)[1]
    return []


def _run_in(folder: Path, max_mib: float) -> Results:
    """The whole run whose last iteration is in this folder."""
    last = read_results(folder, max_mib)
    if not (iteration := Iteration(folder)).is_stored or iteration.manifest.iterations == 1:
        return last
    run = run_of(iteration)
    return read_with_reports([*(read_results(each.folder, max_mib).report for each in run[:-1]), last.report], run)


def render_repository_into(
    folder: Path, results: RepositoryResults, renderers: dict[str, Renderer]
) -> tuple[list[Path], list[str]]:
    """Write each format that can show a repository. Returns the files and the errors."""

    def render(renderer: Renderer) -> list[str] | None:
        return None if (text := renderer.render_repository(results)) is None else [text]

    files, errors = write_formats(folder, renderers, render)
    parts = (folder / skill.results for skill in results.summary.skills if skill.results)
    remove_covered_reports(parts, (each for each in renderers.values() if folder / each.filename in files))
    if (folder / STORE).is_dir():
        hide_from_git(folder, [file.name for file in files])
        with open(folder / _WRITTEN_REPORTS, "a", encoding="utf-8") as listing:
            listing.writelines(f"{file.name}\n" for file in files)
    return files, errors


def write_repository_reports(
    folder: Path, results: RepositoryResults, renderers: dict[str, Renderer]
) -> tuple[list[Path], list[str]]:
    """`render_repository_into`, and each Skill's own reports too, since the one report links to them."""
    folder.mkdir(parents=True, exist_ok=True)
    files, errors = render_repository_into(folder, results, renderers)
    for_each_skill = {
        name: each
        for name, each in renderers.items()
        if not (each.one_for_each_run and folder / each.filename in files)
    }
    for skill in (skill for skill in results.summary.skills if skill.results):
        (own := folder / str(skill.results)).mkdir(parents=True, exist_ok=True)
        written, failures = render_into(own, results.skills[skill.name], for_each_skill)
        files += [file for file in written if folder / file.name not in files]
        errors += [f"{skill.name}: {failure}" for failure in failures]
    return files, errors
