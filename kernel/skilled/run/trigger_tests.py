"""Trigger tests among other Skills, where a long list of Skills may have no room for the one under test."""

from dataclasses import replace

from skilled.contract.evidence import Evidence
from skilled.plugin.sandbox import Sandbox
from skilled.plugin.trial import Trial
from skilled.run.listing_check import ListingCheck
from skilled.run.network import NetworkUse
from skilled.run.sandboxes import Sandboxes
from skilled.run.setup import Setup


def listing_check(setup: Setup, trial: Trial, name: str | None) -> ListingCheck | None:
    """The check that one of a trial's Skills is listed beside the others. An earlier version is measured as it was."""
    if trial.arm.role in ("reference", "mixture"):
        return None
    return ListingCheck.of(replace(setup, skills=trial.arm.skills, skill_name=name))


def previewed_check(setup: Setup, sandboxes: Sandboxes, trial: Trial) -> ListingCheck | None:
    """The check for the Skill under test, once the agent has said what it would list."""
    if check := listing_check(setup, trial, trial.arm.skill_name):
        with sandboxes.open(network=NetworkUse(setup.engine)) as sandbox:
            check.preview(sandbox)
    return check


def measured_others(setup: Setup, sandbox: Sandbox, trial: Trial, evidence: Evidence) -> list[str]:
    """Which of the Skills that a finished trial is shared with it answers for. The rest need trials of their own."""
    if evidence.skills_chosen is None or evidence.skill_activation == "unknown":
        return []
    measured = []
    for name in trial.shared_with:
        theirs = evidence.for_skill(name).model_copy(update={"warnings": []})
        if check := listing_check(setup, trial, name):
            check.review(sandbox, trial, theirs)
        if not (theirs.warnings or trial.case.checks.fault_in(theirs)):
            measured.append(name)
    return measured
