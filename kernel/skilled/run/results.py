"""Reading results back from disk, and writing what renderers make of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from skilled.contract.evidence import Evidence
from skilled.contract.folders import RESULT, SUMMARY, VERDICT
from skilled.contract.report import Report, Role, Row
from skilled.contract.slots import TrialPlace, arm_and_repeat
from skilled.contract.tree import Tree, display_name
from skilled.contract.verdict import Verdict
from skilled.errors import SkilledError
from skilled.plugin import registry
from skilled.plugin.documents import Document, display_path
from skilled.plugin.files import MAX_TREE_BYTES, MIB, StrPath, write_atomically
from skilled.plugin.renderer import Renderer, Results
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
        if path.name in (SUMMARY, "report.json") and (path.parent / SUMMARY).is_file():
            raise _of_a_repository(path, path.parent)
        return [read_with_reports([read_report(path, max_mib)], [Iteration(path.parent)])]
    given, inside = Iteration(path), map(Iteration, numbered_folders(path).values())
    if not (iterations := [given] if _holds_results(given) else list(filter(_holds_results, inside))):
        if (path / SUMMARY).is_file():
            raise _of_a_repository(path, path)
        raise SkilledError(f"{display_path(path)} holds no run. `skilled history` lists the folders of a Skill's runs")
    return [_newest_run(iterations[start:], max_mib) for start in (0, *_starts_of_other_skills(iterations))]


def _of_a_repository(path: Path, output_dir: Path) -> SkilledError:
    example = next((each for each in sorted(output_dir.iterdir()) if numbered_folders(each)), output_dir / "SKILL")
    return SkilledError(
        f"{display_path(path)} holds the runs of a repository. Name one Skill's, such as {display_path(example)}"
    )


def _starts_of_other_skills(iterations: Sequence[Iteration]) -> Iterator[int]:
    """The index of each other Skill's newest folder. A renamed Skill keeps its suite's place, and a copy its name."""
    seen: set[str] = set()
    for index, iteration in enumerate(iterations):
        with suppress(SkilledError):  # Another tool's run, or a damaged one, does not say whose it is.
            marks = {iteration.manifest.header.skill_name, iteration.manifest.suite}
            if seen and seen.isdisjoint(marks):
                yield index
            seen |= marks


def in_same_run(one: Iteration, among: Sequence[Iteration], max_mib: float = MAX_REPORT_MIB) -> Iterator[Iteration]:
    """Those that belong to the run of one of them. Other tools' runs and copied ones have only reports to say so."""

    def run_id(iteration: Iteration) -> str | None:
        with suppress(SkilledError):
            return iteration.manifest.run_id
        return _report_in(iteration, max_mib).run_id

    wanted = run_id(one) if among[1:] else None
    return (each for each in among if each.folder == one.folder or (wanted and run_id(each) == wanted))


def _newest_run(iterations: Sequence[Iteration], max_mib: float) -> Results:
    """The run of the first one, as far back as it can still be found."""
    run: list[Iteration] = []
    for iteration in in_same_run(iterations[0], iterations, max_mib):
        run.insert(0, iteration)
        if iteration.is_stored and iteration.manifest.index == 0:
            break
    return read_with_reports([_report_in(iteration, max_mib) for iteration in run], run)


def _holds_results(iteration: Iteration) -> bool:
    return (iteration.folder / RESULT).exists() or iteration.is_stored


def _report_in(iteration: Iteration, max_mib: float) -> Report:
    if (file := iteration.folder / RESULT).exists():
        return read_report(file, max_mib)
    # The run was killed before it could write one.
    rows = {place: trial.row for place, trial in iteration.stored.items()}
    return iteration.manifest.report(rows, "it did not finish").model_copy(update={"iteration": iteration.number})


def read_with_reports(reports: Sequence[Report], iterations: Sequence[Iteration]) -> Results:
    """The results of a run whose reports have been read already."""
    file = iterations[-1].folder / VERDICT
    verdict = Document.from_json(file, MAX_TREE_BYTES).read(Verdict) if reports[-1].run_id and file.is_file() else None
    suite_file = None
    with suppress(SkilledError):  # Another tool's run has no manifest.
        suite_file = iterations[-1].suite_file
    return stored_results(reports, [iteration.folder for iteration in iterations], suite_file, verdict)


def stored_results(
    reports: Sequence[Report], folders: Sequence[Path], suite_file: Path | None, verdict: Verdict | None = None
) -> Results:
    """Reports, with the evidence and the trials behind a verdict that their folders hold."""
    last = Iteration(folders[-1])
    roles: tuple[Role, ...] = ("reference", "candidate", "mixture") if verdict and last.is_stored else ()
    old_rows, new_rows, mixture_rows = [_rows_of(role, last) for role in roles] or ([], [], [])
    skills = last.skills if last.is_stored else lambda arm_id: None
    return Results(reports, _evidence_reader(folders), verdict, old_rows, new_rows, skills, suite_file, mixture_rows)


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
        return with_display_names(iteration.evidence(place))

    return read


def with_display_names(evidence: Evidence) -> Evidence:
    """The evidence with its file names made valid UTF-8, so that no renderer has to think of that."""
    trees = {
        name: Tree({display_name(path): file for path, file in getattr(evidence, name).items()})
        for name in ("written", "originals", "prepared", "artifacts")
    }
    return evidence.model_copy(update=trees | {"deleted": [*map(display_name, evidence.deleted)]})


def load_renderers(names: Iterable[str], colour: bool = False, verbose: bool = False) -> dict[str, Renderer]:
    """The installed renderers with these names. With `verbose`, the text format gives the methods too."""
    renderers = {name: registry.load_class("renderers", name, Renderer)(colour) for name in names}
    for renderer in renderers.values():
        renderer.verbose = verbose
    return renderers


def render_into(folder: Path, results: Results, renderers: dict[str, Renderer]) -> tuple[list[Path], list[str]]:
    """Write each format. Returns the files and the errors, since one renderer's failure does not stop the others."""
    return write_formats(folder, renderers, lambda renderer: renderer.pieces(results))


def remove_covered_reports(folders: Iterable[Path], renderers: Iterable[Renderer]) -> None:
    """Remove the files of some parts of a run, in the formats that have one file for the whole of it."""
    for folder, renderer in product(folders, renderers):
        if renderer.one_for_each_run:
            (folder / renderer.filename).unlink(missing_ok=True)


def write_formats(
    folder: Path, renderers: dict[str, Renderer], render: Callable[[Renderer], Iterable[str] | None]
) -> tuple[list[Path], list[str]]:
    """`render_into` for any kind of results. A format for which `render` gives None is left out."""
    files, errors = [], []
    for name, renderer in renderers.items():
        try:
            if (pieces := render(renderer)) is not None:
                write_atomically(folder / renderer.filename, pieces)
                files.append(folder / renderer.filename)
        except (Exception, SystemExit) as error:  # Its exit code is not the run's.
            errors.append(f"the format '{name}' failed: {type(error).__name__}: {error}")
    return files, errors
