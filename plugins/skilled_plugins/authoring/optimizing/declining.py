"""The reasons to decline a suite that need more than the suite itself to see."""

from contextlib import suppress
from pathlib import Path

from skilled import api
from skilled.contract.fingerprints import first_few
from skilled.contract.report import Fingerprints
from skilled.contract.scoring import first_try_passed
from skilled.errors import SkilledError
from skilled.plugin import Arm, StoredIteration, Suite
from skilled.plugin.documents import display_path
from skilled_plugins.authoring.checking import CheckOptions, check_suite
from skilled_plugins.wording import count, one_line


def require_sound(suite: Suite, run_programs: bool) -> None:
    """A search would find the way to pass a check that measures nothing."""
    report = check_suite(suite, CheckOptions(ask_judges=False, run_programs=run_programs))
    if report.stopped:
        raise KeyboardInterrupt  # With no judge to ask, nothing else stops a check.
    if unsound := [case for each in report.suites for case in each.cases if case.verdict == "unsound"]:
        first = next(finding.message for finding in unsound[0].findings if finding.proven)
        raise SkilledError(
            f"a gain on this suite could not be believed, since it has {count(len(unsound), 'unsound case')}: "
            f"{first_few([case.id for case in unsound])}.\n  {unsound[0].id}: {one_line(first, 400)}\n"
            "Run `skilled check --no-judges` and mend what it finds, or leave them out with --exclude-case-name."
        )


def require_room_to_improve(suite: Suite, arm: Arm, output_dir: Path) -> None:
    """Refuse if the newest run had this Skill, these cases and this model, and every trial passed."""
    iterations, outcomes = api.stored_iterations(output_dir), list[bool | None]()
    with suppress(SkilledError):  # A damaged run shows nothing.
        newest = [each for each in iterations if each.manifest.run_id == iterations[0].manifest.run_id]
        outcomes = [outcome for each in newest for outcome in _outcomes(each, suite, arm)]
    if outcomes and all(outcomes):
        raise SkilledError(
            f"the suite is at its ceiling: every case passed in {display_path(iterations[0].folder)}, so no edit could "
            "prove a gain. Add cases that the Skill fails, or try --goal shorter"
        )


def _outcomes(iteration: StoredIteration, suite: Suite, arm: Arm) -> list[bool | None]:
    """None for a case that it did not run as it is now."""
    header, ours = iteration.manifest.header, arm.fingerprints
    known, asked = header.fingerprints or Fingerprints(), (arm.engine.name, arm.engine.model.name)
    same = {
        each.id
        for each in header.arms
        if (theirs := each.fingerprints).skill == ours.skill
        and (theirs.other_skills, theirs.siblings) == (ours.other_skills, ours.siblings)
        and (requested := each.requested_configuration)
        and (requested.engine, requested.model) == asked
    }
    unchanged = {
        case.id
        for case in suite.cases
        if (known.cases.get(case.id), known.checks.get(case.id)) == (case.fingerprint, case.checks.fingerprint)
    }
    rows = [row for each in iteration.stored.values() if (row := each.row) and row.arm in same]
    rows = [row for row in rows if row.case_id in unchanged]
    return [*map(first_try_passed, rows), *[None] * (len(suite.cases) - len({row.case_id for row in rows}))]
