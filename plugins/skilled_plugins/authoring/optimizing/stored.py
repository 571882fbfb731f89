"""Which stored optimizations a request means."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skilled import api
from skilled.contract.fingerprints import first_few
from skilled.contract.folders import default_output_dir
from skilled.errors import SkilledError
from skilled.plugin import Request, StoredIteration
from skilled.plugin.documents import display_path
from skilled.plugin.skill_finder import skill_root
from skilled_plugins.optimization.folders import OPTIMIZATION, TRIALS, optimizations_in, read_report
from skilled_plugins.optimization.report import OptimizeReport


class StoredOptimization(NamedTuple):
    """An optimize-N folder. It has no report if that is damaged, or it was killed before its first trial."""

    folder: Path
    iteration: StoredIteration
    report: OptimizeReport | None


def output_dir_of(request: Request, within: Path | None) -> Path:
    """The request's own, or else the Skill's usual one."""
    if request.output_dir and OPTIMIZATION.fullmatch(request.output_dir.name):
        return request.output_dir
    suite_file = _suite_file(request, within)
    return request.output_dir or default_output_dir(skill_root(suite_file))


def stored_optimizations(request: Request, within: Path | None) -> Iterator[StoredOptimization]:
    """The one whose folder is `output_dir`, or else those of the suite in the output folder, newest first."""
    output_dir = output_dir_of(request, within)
    is_named = bool(OPTIMIZATION.fullmatch(output_dir.name))
    suite_file = None if is_named else _suite_file(request, within).resolve()
    for folder in [output_dir] if is_named else optimizations_in(output_dir):
        with suppress(SkilledError):  # A damaged one does not say whose it is.
            iteration = api.stored_iteration(folder / TRIALS)
            if suite_file in (None, iteration.suite_file):
                yield StoredOptimization(folder, iteration, _report_in(folder))


def _suite_file(request: Request, within: Path | None) -> Path:
    file = api.find_suite(next(iter(request.named_paths), None), request.loader, within=within)
    if not file.exists() and (found := api.find_repository(request.named_paths, request.loader, within)):
        folders = [display_path(skill.folder) for skill in found.skills if skill.folder and skill.suite]
        if folders:
            raise SkilledError(f"optimize works on one Skill at a time. Name its folder: {first_few(folders)}")
    return file


def _report_in(folder: Path) -> OptimizeReport | None:
    with suppress(SkilledError):
        return read_report(folder)
    return None
