"""Writing a proven change into the Skill."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from skilled import api
from skilled.contract.fingerprints import file_parts, first_few
from skilled.contract.tree import File, Tree, display_name
from skilled.errors import SkilledError
from skilled.plugin import Request
from skilled.plugin.documents import display_path
from skilled.plugin.files import StrPath, read_entry, write_folder
from skilled.plugin.locks import locked
from skilled_plugins.authoring.optimization_reports import refresh_reports
from skilled_plugins.authoring.optimizing.stored import output_dir_of, stored_optimizations
from skilled_plugins.optimization.folders import PATCH, TRIALS, read_report, save_report
from skilled_plugins.optimization.report import OptimizeReport

_DRAFT = ".skilled/draft"
"""It is never installed, so one that a kill leaves behind is not taken for an edit of the Skill."""


def newest_finished(request: Request, *, within: Path | None = None) -> Path:
    """The folder of the optimization that `output_dir` names, or else of the suite's newest that has an answer."""
    found = list(stored_optimizations(request, within))
    if not found:
        raise SkilledError(f"there is no optimization to apply in {display_path(output_dir_of(request, within))}")
    return next((each for each in found if each.report and each.report.verdict != "incomplete"), found[0]).folder


def apply(folder: StrPath, *, within: Path | None = None) -> OptimizeReport:
    """Change the Skill as an optimize-N folder proposes. No agent is called, and to do it twice does no harm.

    Raises `SkilledError` and changes nothing if it found no better Skill, or if the Skill has been edited since.
    """
    report = read_report(folder := Path(folder))
    if report.verdict != "improved":
        raise SkilledError(f"there is nothing to apply in {display_path(folder)}. {report.summary}")
    iteration = api.stored_iteration(folder / TRIALS)
    manifest = iteration.manifest
    parts = {arm.id: _own(arm.fingerprints.skill) for arm in manifest.header.arms}
    if report.run_id != manifest.run_id or report.finalist not in parts:
        raise SkilledError(f"the report in {display_path(folder)} does not belong to the trials beside it")
    before, after = parts[manifest.header.arms[0].id], parts[str(report.finalist)]
    suite = api.load_suite(
        iteration.suite_file, manifest.overrides, loader=manifest.loader, outputs=[folder], within=within, run_git=False
    )
    if not (skill := suite.skill):
        raise SkilledError(f"{display_path(suite.path)} no longer tests a Skill")
    now = file_parts(skill.files)
    # A file may have its new content already, if an earlier try was killed.
    if edited := sorted(name for name in before | now if now.get(name) not in (before.get(name), after.get(name))):
        raise SkilledError(
            f"the Skill was not changed, since it has been edited after it was measured: {first_few(edited)}. "
            f"Optimize it again, or merge {display_path(folder / PATCH)} by hand"
        )
    stored = iteration.skills(str(report.finalist)).files_of(report.skill_name)
    wanted = {path: stored.get(path) for path in stored | skill.files if _differs(display_name(path), now, after)}
    if file_parts(Tree({path: file for path, file in (skill.files | wanted).items() if file})) != after:
        raise SkilledError(f"the new Skill that was stored in {display_path(folder)} is not the one that was measured")
    with locked(skill.folder):
        write_all_or_none(skill.folder.resolve(), skill.files, wanted)
    report.applied, report.can_resume = True, False
    save_report(folder, report)
    refresh_reports(folder, report)
    return report


def _own(parts: Mapping[str, str]) -> dict[str, str]:
    """Less the files outside the Skill that it links to, and the note of where it is installed."""
    return {name: part for name, part in parts.items() if not name.startswith("../") and name != "(target)"}


def _differs(name: str, now: Mapping[str, str], after: Mapping[str, str]) -> bool:
    return now.get(name) != after.get(name)


def write_all_or_none(root: Path, known: Tree, wanted: Mapping[str, File | None]) -> None:
    """SKILL.md goes last, after the files that it may refer to."""
    old = {path: read_entry(f"{root}/{path}") for path in wanted}
    for path in wanted:
        if Path(os.path.realpath(root / path)) != root / path or old[path] != known.get(path):
            raise SkilledError(f"the Skill was not changed, since a link or another file is in the way of {path}")
    try:
        with ExitStack() as undo:
            for path in sorted(wanted, key=lambda path: (wanted[path] is None, path == "SKILL.md")):
                _put(root, path, wanted[path], like := old[path])
                undo.callback(_put, root, path, like, like)
            undo.pop_all()
    except OSError as error:
        with suppress(OSError):
            os.removedirs((root / path).parent)
        raise SkilledError(f"the Skill was not changed, since {path} cannot be written: {error.strerror}") from None


def _put(root: Path, path: str, file: File | None, like: File | None) -> None:
    """Replace or remove a file in one step. It keeps its mode."""
    place = root / path
    if not file:
        place.unlink()
        with suppress(OSError):
            os.removedirs(place.parent)
        return
    try:
        write_folder(root, Tree({_DRAFT: File(file.data, file.kind, like.mode if like else None)}))
        place.parent.mkdir(parents=True, exist_ok=True)
        os.replace(root / _DRAFT, place)
    finally:
        with suppress(OSError):
            (root / _DRAFT).unlink(missing_ok=True)
            (root / _DRAFT).parent.rmdir()
