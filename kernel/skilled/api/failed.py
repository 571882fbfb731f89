"""`--failed`: the cases that did not pass in a suite's newest run."""

import glob
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from skilled.api.suites import find_suite, list_cases
from skilled.contract.folders import REPOSITORY_OUTPUT, default_output_dir
from skilled.contract.slots import arm_and_repeat
from skilled.errors import NothingToRun, SkilledError
from skilled.plugin.documents import display_path
from skilled.plugin.request import Request
from skilled.plugin.skill_finder import skill_root
from skilled.run.store import Iteration, iterations_in
from skilled.run.stored_runs import StoredRun, run_of


class NeverRun(SkilledError):
    """There is no stored run of the suite."""


def only_failed(request: Request, folders: Iterable[Path] = ()) -> Request:
    """The request with a filter in place of `failed`. Raises `NeverRun`, or `NothingToRun` if no case is left.

    It looks in `folders` and in the request's own. If that names none, it looks wherever the Skill's runs usually go.
    """
    file = find_suite(request.path, request.loader).resolve()
    cases = list_cases(file, request.loader, tags=request.tags)
    own = [request.output_dir] if request.output_dir else _usual_folders(skill_root(file))
    ours = [each for folder in (*own, *request.reuse_from, *folders) for each in _of_suite(file, folder)]
    if not ours:
        raise NeverRun(f"--failed: there is no earlier run of this suite in {display_path(own[0])}")
    run = run_of(max(ours, key=lambda each: each.manifest.header.start_time or ""))
    failed, name = _not_passed(run), display_path(run[-1].folder)
    selected = (case.id for case in cases if case.id in failed and request.selects(case.id))
    if not (chosen := [*map(glob.escape, selected)]):
        why = f"the cases that did not pass in {name} are filtered out, or no longer in the suite"
        raise NothingToRun(f"Nothing to run: {why if failed else f'every case passed in {name}'}.")
    reuse_from = request.reuse_from if request.reuse_baseline else ()
    return request.replace(failed=False, include=chosen, exclude=(), tags=(), reuse_from=reuse_from)


def _usual_folders(root: Path) -> list[Path]:
    """The Skill's own, and those of any repository around it."""
    around = (folder for above in (root, *root.parents) for folder in (above / REPOSITORY_OUTPUT).glob("*"))
    return [default_output_dir(root), *around]


def _of_suite(file: Path, folder: Path) -> Iterator[Iteration]:
    """The suite's newest iteration in a folder, if there is one."""
    for iteration in iterations_in(folder):
        with suppress(SkilledError):  # A damaged one does not say whose it is.
            if iteration.suite_file == file:
                yield iteration
                return


def _not_passed(run: StoredRun) -> set[str]:
    """The cases with a trial of the Skill under test that failed, is missing, or was planned and never ran."""
    cases = set()
    for iteration in run:
        candidates = {arm.id for arm in iteration.manifest.header.arms if arm.role == "candidate"}
        for place in {*iteration.manifest.reported, *iteration.stored}:
            row = (stored := iteration.stored.get(place)) and stored.row
            if arm_and_repeat(place[1])[0] in candidates and not (row and row.status == "PASS"):
                cases.add(place[0])
    return cases
