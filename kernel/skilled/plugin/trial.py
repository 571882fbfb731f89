"""Arms, and the trials that a plan makes of them. Both can be pickled, to travel to wherever trials run."""

import re
from dataclasses import dataclass, field

from skilled.contract.fingerprints import file_parts
from skilled.contract.identity import digest
from skilled.contract.report import Fingerprints, Role, configuration_of
from skilled.contract.slots import TrialKey, TrialPlace
from skilled.contract.tree import Tree
from skilled.errors import SkilledError
from skilled.plugin.case import Case
from skilled.plugin.engine import Engine
from skilled.plugin.skill_layout import SkillLayout, lay_out
from skilled.plugin.suite import Agent

_ARM_ID = re.compile(r"\w[\w.+-]{0,200}")


@dataclass(frozen=True, eq=False)
class Arm:
    """An engine, a model and a set of Skills, on which cases are run. Make one with `of`."""

    id: str
    """It names the arm in the report, and its trials' folders."""
    role: Role
    engine: Engine
    skills: SkillLayout = field(default_factory=SkillLayout)
    tested_skill: Tree = field(default_factory=Tree)
    """For graders: the files of the Skill under test. A baseline has them too, though its agent does not."""
    agent: str = ""
    """The label of its agent."""
    fingerprints: Fingerprints = field(default_factory=Fingerprints)
    """Of its Skills. Those of the engine and the environment are known once they have been checked."""

    @classmethod
    def of(cls, id: str, role: Role, agent: Agent) -> "Arm":
        """An arm for an agent. A baseline goes without its Skill under test.

        Raises `SkilledError` if the Skills overlap.
        """
        if not _ARM_ID.fullmatch(id):
            raise SkilledError(f"{id!r} cannot be the id of an arm, which names a folder")
        skill = None if role == "baseline" else agent.skill
        try:
            layout = lay_out([*([skill] if skill else []), *agent.other_skills], agent.engine)
        except ValueError as error:
            raise SkilledError(f"in the arm '{id}', {error}") from None
        target = {"(target)": digest(skill.target)} if skill and skill.target else {}
        fingerprints = Fingerprints(
            skill=file_parts(skill.files) | target if skill else {},
            other_skills={other.name: digest([other.files.digest, other.target]) for other in agent.other_skills},
        )
        return cls(
            id, role, agent.engine, layout, agent.skill.files if agent.skill else Tree(), agent.label, fingerprints
        )


@dataclass(frozen=True)
class Trial:
    """A case, run once on an arm."""

    case: Case
    arm: Arm
    iteration: int = 0
    """Counted from 0 within the run."""
    repeat: int | None = None
    """For a plan that runs a case on an arm more than once in an iteration: which time this is, from 1."""

    @property
    def slot(self) -> str:
        """Its folder below the case's."""
        return self.arm.id if self.repeat is None else f"{self.arm.id}/{self.repeat}"

    @property
    def place(self) -> TrialPlace:
        """Its case's id and its slot, which identify it within an iteration."""
        return self.case.id, self.slot

    @property
    def key(self) -> TrialKey:
        """Its iteration, its case's id and its slot, which identify it within a run."""
        return self.iteration, self.case.id, self.slot

    @property
    def configuration(self) -> str:
        """`without_skill` on a baseline, and otherwise `with_skill`."""
        return configuration_of(self.arm.role)
