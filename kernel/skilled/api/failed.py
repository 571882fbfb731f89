"""`--failed`: the cases that did not pass in the newest run that had them."""

import glob
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from skilled.api.suites import find_suite, list_cases
from skilled.contract.fingerprints import first_few
from skilled.contract.folders import REPOSITORY_OUTPUT, default_output_dir
from skilled.contract.slots import arm_and_repeat
from skilled.errors import NothingToRun, SkilledError
from skilled.plugin.documents import display_path
from skilled.plugin.request import Request
from skilled.plugin.skill_finder import skill_root
from skilled.run.store import Iteration, iterations_in


class NeverRun(SkilledError):
    """There is no stored run of the suite."""


def only_failed(request: Request, folders: Iterable[Path] = ()) -> Request:
    """The request with a filter in place of `failed`. Raises `NeverRun`, or `NothingToRun` if no case is left.

    It looks in `folders` and in the request's own. If that names none, it looks wherever the Skill's runs usually go.
    """
    file = find_suite(request.path, request.loader).resolve()
    cases = [case.id for case in list_cases(file, request.loader, tags=request.tags) if request.selects(case.id)]
    own = [request.output_dir] if request.output_dir else _usual_folders(skill_root(file))
    ours = [each for folder in (*own, *request.reuse_from, *folders) for each in _of_suite(file, folder)]
    if not ours:
        raise NeverRun(f"--failed: there is no earlier run of this suite in {display_path(own[0])}")
    passed = _passed_lately(ours, {*cases})
    if not (chosen := [glob.escape(case) for case in cases if not passed.get(case, True)]):
        selected = "selected " * bool(request.include or request.exclude or request.tags)
        never_run = [case for case in cases if case not in passed]
        others = f" These have never been run: {first_few(never_run)}." if never_run else ""
        raise NothingToRun(f"Nothing to run: no {selected}case failed the last time that it ran.{others}")
    reuse_from = request.reuse_from if request.reuse_baseline else ()
    return request.replace(failed=False, include=chosen, exclude=(), tags=(), reuse_from=reuse_from)


def _usual_folders(root: Path) -> list[Path]:
    """The Skill's own, and those of any repository around it."""
    around = (folder for above in (root, *root.parents) for folder in (above / REPOSITORY_OUTPUT).glob("*"))
    return [default_output_dir(root), *around]


def _of_suite(file: Path, folder: Path) -> Iterator[Iteration]:
    """The suite's iterations in a folder, newest first."""
    for iteration in iterations_in(folder):
        with suppress(SkilledError):  # A damaged one does not say whose it is.
            if iteration.suite_file == file:
                yield iteration


def _passed_lately(iterations: Iterable[Iteration], case_ids: set[str]) -> dict[str, bool]:
    """For each case that has been in a run, whether the Skill passed all its trials in the newest such run.

    A trial that is missing, or was planned and never ran, is no pass.
    """
    passed: dict[str, bool] = {}
    run_ids: dict[str, str] = {}
    for iteration in sorted(iterations, key=lambda each: each.manifest.header.start_time or "", reverse=True):
        manifest = iteration.manifest
        planned = case_ids.intersection(case for case, _ in manifest.reported)
        if not (cases := {case for case in planned if run_ids.setdefault(case, manifest.run_id) == manifest.run_id}):
            continue
        candidates = {arm.id for arm in manifest.header.arms if arm.role == "candidate"}
        for case, slot in {*manifest.reported, *iteration.stored}:
            if case in cases and arm_and_repeat(slot)[0] in candidates:
                row = (stored := iteration.stored.get((case, slot))) and stored.row
                passed[case] = passed.get(case, True) and bool(row and row.status == "PASS")
    return passed
