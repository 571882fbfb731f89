"""Reading results back from disk, and writing what renderers make of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from skilled.contract.evidence import Evidence
from skilled.contract.folders import RESULT, VERDICT
from skilled.contract.report import Report, Role, Row
from skilled.contract.slots import TrialPlace, arm_and_repeat
from skilled.contract.tree import Tree, display_name
from skilled.contract.verdict import Verdict
from skilled.errors import SkilledError
from skilled.plugin import registry
from skilled.plugin.documents import Document, display_path
from skilled.plugin.files import MAX_TREE_BYTES, MIB, StrPath, write_atomically
from skilled.plugin.renderer import Renderer, Results
from skilled.run.header import report_of
from skilled.run.store import Iteration, numbered_folders

MAX_REPORT_MIB = 32.0


def read_report(path: Path, max_mib: float = MAX_REPORT_MIB) -> Report:
    """Read a report file. Raises `SkilledError` for one that is too large or not valid."""
    return Document.from_json(path, int(max_mib * MIB)).read(Report)


def read_results(path: StrPath, max_mib: float = MAX_REPORT_MIB) -> Results:
    """Read a report file, an iteration's folder, or the newest run in an output folder of one Skill."""
    newest, *others = runs = read_runs(path, max_mib)
    if others:
        places = ", ".join(f"{run.report.skill_name} in iteration-{run.report.iteration}" for run in runs)
        raise SkilledError(
            f"{display_path(Path(path))} holds runs of several Skills: {places}. "
            "Name one iteration's folder, or give each Skill its own --output-dir"
        )
    return newest


def read_runs(path: StrPath, max_mib: float = MAX_REPORT_MIB) -> list[Results]:
    """Like `read_results`, but an output folder gives the newest run of each Skill in it."""
    if not (path := Path(path)).is_dir():
        return [_with_store([read_report(path, max_mib)], [path.parent])]
    folders = [path] if _holds_results(path) else list(filter(_holds_results, numbered_folders(path).values()))
    if not folders:
        raise SkilledError(f"{display_path(path)} is not a regular file, nor a folder that holds a run")
    return [_newest_run(folders[start:], max_mib) for start in (0, *_starts_of_other_skills(folders))]


def _starts_of_other_skills(folders: Sequence[Path]) -> Iterator[int]:
    """The index of each other Skill's newest folder. A renamed Skill keeps its suite's place, and a copy its name."""
    seen: set[str] = set()
    for index, iteration in enumerate(map(Iteration, folders)):
        with suppress(SkilledError):  # Another tool's run, or a damaged one, does not say whose it is.
            marks = {iteration.manifest.header.skill_name, iteration.manifest.suite}
            if seen and seen.isdisjoint(marks):
                yield index
            seen |= marks


def _newest_run(folders: Sequence[Path], max_mib: float) -> Results:
    """The run of the first folder. It goes by the reports, as other tools' runs and copied ones have no manifest."""
    run: dict[Path, Report] = {}
    for folder in folders:
        report = _report_in(folder, max_mib)
        newest = next(iter(run.values()), report)
        if report is newest or (newest.run_id and report.run_id == newest.run_id):
            run[folder] = report
            if not newest.run_id or (Iteration(folder).is_stored and Iteration(folder).manifest.index == 0):
                break
    return _with_store([*reversed(run.values())], [*reversed(run)])


def _holds_results(folder: Path) -> bool:
    return (folder / RESULT).exists() or Iteration(folder).is_stored


def _report_in(folder: Path, max_mib: float) -> Report:
    if (folder / RESULT).exists():
        return read_report(folder / RESULT, max_mib)
    # The run was killed before it could write one.
    iteration = Iteration(folder)
    stored = (iteration.stored.get(place) for place in iteration.manifest.reported)
    rows = [trial.row for trial in stored if trial and trial.row]
    return report_of(iteration.manifest, rows, "it did not finish").model_copy(update={"iteration": iteration.number})


def _with_store(reports: Sequence[Report], folders: Sequence[Path]) -> Results:
    file = folders[-1] / VERDICT
    has_verdict = reports[-1].run_id and file.is_file()
    return stored_results(
        reports, folders, Document.from_json(file, MAX_TREE_BYTES).read(Verdict) if has_verdict else None
    )


def stored_results(reports: Sequence[Report], folders: Sequence[Path], verdict: Verdict | None = None) -> Results:
    """Reports, with the evidence and the trials behind a verdict that their folders hold."""
    last = Iteration(folders[-1])
    roles: tuple[Role, ...] = ("reference", "candidate") if verdict and last.is_stored else ()
    old_rows, new_rows = [_rows_of(role, last) for role in roles] or ([], [])
    return Results(reports, _evidence_reader(folders), verdict, old_rows, new_rows)


def _rows_of(role: Role, iteration: Iteration) -> list[Row]:
    arms = {arm.id for arm in iteration.manifest.header.arms if arm.role == role}
    places = sorted(iteration.stored, key=lambda place: (arm_and_repeat(place[1])[1], place[0]))
    return [row for place in places if (row := iteration.stored[place].row) and row.arm in arms]


def _evidence_reader(folders: Sequence[Path]) -> Callable[[Row], Evidence | None]:
    """A function from a row to its stored evidence. Nothing is read until a renderer asks."""
    unread, samples = list(folders), dict[str | None, tuple[Iteration, TrialPlace]]()

    def read(row: Row) -> Evidence | None:
        while row.sample_id and row.sample_id not in samples and unread:
            iteration = Iteration(unread.pop())
            trials = iteration.stored.items() if iteration.is_stored else ()
            samples.update({stored.evidence.sample_id: (iteration, place) for place, stored in trials})
        if not (row.sample_id and row.sample_id in samples):
            return None
        iteration, place = samples[row.sample_id]
        return _with_display_names(iteration.evidence(place))

    return read


def _with_display_names(evidence: Evidence) -> Evidence:
    """The evidence with its file names made valid UTF-8, so that no renderer has to think of that."""
    trees = {
        name: Tree({display_name(path): file for path, file in getattr(evidence, name).items()})
        for name in ("written", "prepared", "artifacts")
    }
    return evidence.model_copy(update=trees | {"deleted": [*map(display_name, evidence.deleted)]})


def load_renderers(names: Iterable[str], colour: bool = False) -> dict[str, Renderer]:
    """The installed renderers with these names."""
    return {name: registry.load_class("renderers", name, Renderer)(colour) for name in names}


def render_into(folder: Path, results: Results, renderers: dict[str, Renderer]) -> tuple[list[Path], list[str]]:
    """Write each format. Returns the files and the errors, since one renderer's failure does not stop the others."""
    files, errors = [], []
    for name, renderer in renderers.items():
        try:
            write_atomically(folder / renderer.filename, renderer.pieces(results))
            files.append(folder / renderer.filename)
        except Exception as error:
            errors.append(f"the format '{name}' failed: {type(error).__name__}: {error}")
    return files, errors
