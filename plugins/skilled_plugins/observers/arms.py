"""What observers call the arms of a run that is under way."""

from collections import Counter

from skilled.contract.report import Report
from skilled.plugin import Trial


class ArmLabels:
    """Names a trial's arm, if its role alone does not tell it from the others."""

    def __init__(self, header: Report | None = None) -> None:
        arms = [arm for arm in header.arms if arm.role != "mixture"] if header else []
        is_matrix = any(arm.agent for arm in arms) or any(n > 1 for n in Counter(arm.role for arm in arms).values())
        self._names = {arm.id: "" for arm in arms}
        if is_matrix:
            from skilled.contract.matrix import arm_names

            self._names = arm_names(arms)

    def of(self, trial: Trial) -> str:
        """Empty in a plain run, with a baseline or against an earlier Skill. An arm added later goes by its id."""
        if trial.arm.role == "mixture":  # There can be dozens, which differ in nothing that a name could tell.
            return "mixture"
        return self._names.get(trial.arm.id, trial.arm.id) if self._names else ""
