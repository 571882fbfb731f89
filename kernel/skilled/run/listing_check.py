"""Whether the model is offered the Skill under test. A trial in which it is not says nothing about the Skill."""

import html
import re
from dataclasses import dataclass, field

from skilled.contract.evidence import Evidence, Fault
from skilled.contract.workspace import matching
from skilled.plugin.case import Case
from skilled.plugin.engine import Task
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.listing import ListedSkill, Obstacle, SkillListing
from skilled.plugin.obstacles import Prospect, cut_at_comment, not_offered, obstacles, prospect
from skilled.plugin.sandbox import Sandbox
from skilled.plugin.trial import Trial
from skilled.run.setup import Setup

LONG_DESCRIPTION = 1000
"""Agents cut a description somewhere past this length, however much room is left. It still counts as offered."""
SAME_OPENING = 8
TRIES_FOR_A_MATCH = 3
"""How many cases may run in vain on the chance that the agent touches a file that gets the Skill listed."""


@dataclass
class ListingCheck:
    """The check that the Skill is listed: it asks the agent before a run, and reads its records after a trial."""

    setup: Setup
    listing: SkillListing
    name: str
    folder: str
    _previewed: ListedSkill | None = None
    _obstacles: list[Obstacle] = field(default_factory=list)
    _in_vain: set[str] = field(default_factory=set)
    _was_matched: bool = False

    def __post_init__(self) -> None:
        files = self.setup.skills.files_of(self.name)
        frontmatter = Frontmatter(files)
        self._description, self._cut = frontmatter.description, cut_at_comment(frontmatter)
        self._known = list(obstacles(files, [self.listing], self.folder))

    @classmethod
    def of(cls, setup: Setup) -> "ListingCheck | None":
        """None if the engine cannot tell, or what is installed is a plain folder."""
        listing, name = setup.engine.skill_listing, setup.skill_name
        if not (listing and name and name in setup.skills.folders):
            return None
        is_skill = any(path.lower() == "skill.md" for path in setup.skills.files_of(name))
        return cls(setup, listing, name, setup.skills.folders[name]) if is_skill else None

    def preview(self, sandbox: Sandbox) -> list[str]:
        """Install the Skills and ask the agent. Returns warnings of what their files did not already tell."""
        skills = self.setup.skills
        sandbox.put(sandbox.workspace, skills.files)
        task = Task("preview", skill=self.name, skill_folders=skills.folders, plugin_folders=skills.plugins)
        entry = self._previewed = self.listing.preview(self.setup.engine.start(sandbox, task), sandbox, self.folder)
        self._obstacles = self._explain(entry)
        if entry and entry.description and not self._obstacles and self._is_shortened(entry.description):
            return [
                f"{self.listing.title} shows the model only the first {len(entry.description):,} characters "
                f"of the description of '{self.name}'. Shorten it, or put what matters first."
            ]
        return [not_offered(self.name, obstacle) for obstacle in self._obstacles if obstacle not in self._known]

    def refusal(self, case: Case) -> Fault | None:
        """Why no trial of a case is worth paying for: neither the Skill's, nor one to compare it with."""
        for obstacle in self._obstacles:
            if obstacle not in self._known and self._has_own_list(case):
                continue  # The case's settings may give the list more room.
            chance = self._prospect(obstacle, case)
            given_up = not self._was_matched and len(self._in_vain) >= TRIES_FOR_A_MATCH
            if chance == "none" or (chance == "possible" and given_up):
                return self._fault(obstacle)
        return None

    def review(self, sandbox: Sandbox, trial: Trial, evidence: Evidence) -> None:
        """Mark a finished trial as unmeasured if the Skill never reached the model.

        An earlier version of the Skill is measured as it was, listed or not, so that a repair can be tested.
        """
        is_settled = self._previewed and not self._obstacles and not self._has_own_list(trial.case)
        is_lost = evidence.fault and evidence.fault.kind == "infrastructure"
        if is_settled or is_lost or trial.arm.skills.files.digest != self.setup.skills.files.digest:
            return
        entry = self.listing.recorded(sandbox, self.folder)
        # A load proves that it was within reach. With part of its description, counting only loads would flatter it.
        is_reached = evidence.skill_activation == "loaded" and not (entry and entry.description is not None)
        found = [] if is_reached else self._explain(entry)
        for obstacle in found:
            chance = self._prospect(obstacle, trial.case)
            if chance == "unaffected":
                evidence.warnings.append(not_offered(self.name, obstacle))
            else:
                evidence.fault, evidence.skill_activation = self._fault(obstacle), "unknown"
                self._in_vain.update([trial.case.id] if chance == "possible" else ())
                return
        if not found and any(self._prospect(obstacle, trial.case) == "possible" for obstacle in self._obstacles):
            self._was_matched = True

    def _prospect(self, obstacle: Obstacle, case: Case) -> Prospect:
        return prospect(obstacle, case, self.listing, self.name, self.folder)

    def _has_own_list(self, case: Case) -> bool:
        return bool(matching(list(case.inputs), self.listing.own_files))

    def _explain(self, entry: ListedSkill | None) -> list[Obstacle]:
        """What the agent lists decides whether there is an obstacle. The Skill's files only say which."""
        if entry is None:
            return []
        title, shown = self.listing.title, entry.description
        if shown is None:
            if any(each != self._cut for each in self._known):
                return self._known
            message = (
                f"{title} does not list it, and its files do not say why. Check that its frontmatter is valid YAML, "
                "that no setting turns it off, and that there is room for it beside the other Skills"
            )
            return [Obstacle(message)] if entry.is_certain else []
        if not self._description or _letters(shown).startswith(_letters(self._description)):
            return []
        if self._cut and shown:
            return [self._cut]
        if not self._is_shortened(shown):
            if _letters(shown)[:SAME_OPENING] == _letters(self._description)[:SAME_OPENING]:
                return []  # It is the description, though written in some other way.
            message = f"{title} cannot read its description, and shows '{shown[:60]}'. Make the frontmatter valid YAML"
            return [Obstacle(message, "description", loads_by_name=True)]
        if shown and _letters(shown) == _letters(self._description.partition("---")[0]):
            return [Obstacle(f"{title} stops reading its description at '---'. Take that out", loads_by_name=True)]
        left = f"only {len(shown)} characters of the description" if shown else "the name without the description"
        cure = "Install fewer Skills, or shorten their descriptions"
        message = f"{title}'s list of Skills is full, so it gives {left}. {cure}"
        return [Obstacle(message, loads_by_name=True)] if len(shown) < LONG_DESCRIPTION else []

    def _is_shortened(self, shown: str) -> bool:
        whole, part = _letters(self._description), _letters(shown)
        return whole != part and whole.startswith(part)

    def _fault(self, obstacle: Obstacle) -> Fault:
        return Fault(cause="not_offered", message=not_offered(self.name, obstacle))


def _letters(text: str) -> str:
    """Agents fold white space, escape markup and end a cut with dots."""
    return re.sub(r"\W", "", html.unescape(text))
