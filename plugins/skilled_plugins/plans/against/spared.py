"""Whether a trial met anything that differs between two versions of a Skill."""

from skilled.contract.report import Row
from skilled.contract.tree import display_name
from skilled.plugin import Arm, Case, Suite


class Edit:
    """What differs between two arms of one agent, in either order."""

    def __init__(self, suite: Suite, one: Arm, other: Arm) -> None:
        self._suite, self._arms = suite, (one, other)

    def can_spare(self, case: Case) -> bool:
        """Whether `spared` can be True for a case. If not, its trials need no `observe_reads`."""
        one, other = (arm.skills.files for arm in self._arms)
        return one.keys() == other.keys()

    def spared(self, case: Case, row: Row) -> bool | None:
        """For a trial on either arm: True if it met nothing that differs, False if it did, and None if in doubt."""
        if row.skill_files_read is None or not self.can_spare(case):
            return None
        one, other = (arm.skills.files for arm in self._arms)
        return {display_name(path) for path in one if one[path] != other[path]}.isdisjoint(row.skill_files_read)
