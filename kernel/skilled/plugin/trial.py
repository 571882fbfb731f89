"""Arms, and the trials that a plan makes of them. Both can be pickled, to travel to wherever trials run."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from skilled.contract.identity import digest
from skilled.contract.report import Fingerprints, Role, configuration_of
from skilled.contract.slots import TrialKey, TrialPlace
from skilled.contract.tree import Tree
from skilled.errors import SkilledError
from skilled.plugin.case import Case
from skilled.plugin.engine import Engine
from skilled.plugin.listing import listing_digest
from skilled.plugin.skill import Skill
from skilled.plugin.skill_layout import SkillLayout, folder_of, lay_out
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
    """The suite's own Skills, which every trial gets."""
    tested_skill: Tree = field(default_factory=Tree)
    """For graders: the files of the Skill under test. A baseline has them too, though its agent does not."""
    agent: str = ""
    """The label of its agent."""
    fingerprints: Fingerprints = field(default_factory=Fingerprints)
    """Of its Skills. Those of the engine and the environment are known once they have been checked."""
    skill_name: str | None = None
    """The name of the Skill under test, which an earlier version may have had another of."""
    trigger_skills: tuple[Skill, ...] = ()
    """What a trigger test gets in place of `skills`: the same Skills and their siblings. Empty if they have none."""

    @classmethod
    def of(cls, id: str, role: Role, agent: Agent) -> "Arm":
        """An arm for an agent. A baseline goes without its Skill under test.

        Raises `SkilledError` if the Skills overlap.
        """
        if not _ARM_ID.fullmatch(id):
            raise SkilledError(f"{id!r} cannot be the id of an arm, which names a folder")
        skill = None if role == "baseline" else agent.skill
        own = [*([skill] if skill else []), *agent.other_skills]
        try:
            layout = lay_out(own, agent.engine, without=agent.skill if role == "baseline" else None)
        except ValueError as error:
            raise SkilledError(f"in the arm '{id}', {error}") from None
        target = {"(target)": digest(skill.target)} if skill and skill.target else {}
        siblings = list(_siblings(agent, own, layout)) if skill and agent.siblings else []
        rest_of_plugin = dict(agent.skill.plugin_parts) if agent.skill else {}
        fingerprints = Fingerprints(
            skill=skill.parts | target if skill else {},
            other_skills={other.name: _other_digest(other) for other in agent.other_skills} | rest_of_plugin,
            siblings={each.name: _sibling_digest(each, agent.engine) for each in siblings},
        )
        tested, name = (agent.skill.files, agent.skill.name) if agent.skill else (Tree(), None)
        together = (*own, *siblings) if siblings else ()
        return cls(id, role, agent.engine, layout, tested, agent.label, fingerprints, name, together)

    def has_siblings_in(self, case: Case) -> bool:
        """Whether the trials of a case get `trigger_skills`."""
        return bool(self.trigger_skills) and case.checks.should_trigger is not None

    def among_siblings(self) -> "Arm":
        """The arm whose `skills` are those of a trigger test. It is made for one trial, since it can be large."""
        return replace(self, skills=lay_out(self.trigger_skills, self.engine), trigger_skills=())

    def differs_from(self, other: "Arm", case: Case) -> bool:
        """Whether the two arms' Skills differ in what a case can tell. Of a sibling, that is only how it is listed."""
        ours, theirs = self.fingerprints, other.fingerprints
        if (self.skill_name, ours.skill, ours.other_skills) != (other.skill_name, theirs.skill, theirs.other_skills):
            return True
        return case.checks.should_trigger is not None and ours.siblings != theirs.siblings


def _other_digest(skill: Skill) -> str:
    around = filter(None, [skill.shared and skill.shared.digest, dict(skill.plugin_parts)])
    return digest([skill.files.digest, skill.target, *around])


def _sibling_digest(skill: Skill, engine: Engine) -> str:
    """A plugin's name is listed with its Skills."""
    listed = listing_digest(skill.files, engine.skill_listing)
    return f"{skill.plugin.name}:{listed}" if skill.plugin else listed


def _siblings(agent: Agent, own: list[Skill], layout: SkillLayout) -> Iterator[Skill]:
    """Less those that are installed already, or whose name or place is taken."""
    names, sources = {name.casefold() for name in layout.folders}, {skill.folder for skill in own}
    beside = None
    if agent.skill and agent.engine.skill_folder(agent.skill.name) == ".":  # The engine has no place for several.
        beside = posixpath.dirname(folder_of(agent.skill, agent.engine)) or "skills"
    # Such a plugin would bring a second copy of one of the suite's Skills, to take its prompts.
    plugins = {each.plugin for each in agent.siblings if each.plugin and each.plugin.name not in layout.plugins}
    own_names = {skill.name for skill in own}
    doubling = {plugin for plugin in plugins if any(each.name in own_names for each in plugin.skills.values())}
    for sibling in agent.siblings:
        each = replace(sibling, plugin=None, place=None) if sibling.plugin in doubling else sibling
        each = replace(each, target=f"{beside}/{each.name}") if beside else each
        is_taken = each.name.casefold() in names or folder_of(each, agent.engine) in layout.files.folders
        if not is_taken and each.folder not in sources:
            yield each


@dataclass(frozen=True)
class Trial:
    """A case, run once on an arm."""

    case: Case
    arm: Arm
    iteration: int = 0
    """Counted from 0 within the run."""
    repeat: int | None = None
    """For a plan that runs a case on an arm more than once in an iteration: which time this is, from 1."""
    shared_with: tuple[str, ...] = field(default=(), compare=False)
    """For a trigger test that other suites have too: the names of their Skills, which it must answer for as well."""
    observe_reads: bool = field(default=False, compare=False)
    """Whether to find out its `skill_files_read`, where the sandbox can show that."""
    follows_verdict: bool = field(default=False, compare=False)
    """It only explains a verdict. Under a cap, it waits until every Skill of the repository has its own."""
    observer_variables: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What observers hand to the agent in one attempt."""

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
