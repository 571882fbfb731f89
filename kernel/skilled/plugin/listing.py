"""The list of Skills that an agent shows its model, and what can keep a Skill out of it."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skilled.contract.identity import digest
from skilled.contract.tree import Tree
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.sandbox import Sandbox
from skilled.plugin.session import Session


@dataclass(frozen=True)
class Obstacle:
    """Something that keeps a Skill, or its description, from the model. `message` gives the cause and the cure."""

    message: str
    key: str = ""
    """The key of the frontmatter that it is about, which gives `validate` a line to point to."""
    intended: bool = False
    """It is a setting that the author chose, not a mistake."""
    loads_by_name: bool = False
    """A user can still call the Skill by name."""
    until_touched: Sequence[str] = ()
    """Globs: the Skill is listed once the agent touches a file that matches one."""
    suits_other_agents: bool = False
    """Another agent documents this way of writing it, so it is no mistake in a Skill that is meant for that one."""


@dataclass(frozen=True)
class ListedSkill:
    """What the list says of one Skill. `description` is None if it is not there, and empty for a name alone."""

    description: str | None
    is_certain: bool = True
    """False when an absence could also mean that the list was not understood."""


class SkillListing(ABC):
    """How one agent lists Skills. A method that learns nothing returns None, and trials then run as usual."""

    title: str
    """The agent's name, for messages."""
    folders: Sequence[str]
    """The folders of the workspace in which it looks for Skills."""
    call_sign: str
    """What a user types before a Skill's name to call it."""
    room: int
    """About how many characters of descriptions the list holds, on the agent's default model."""
    own_files: Sequence[str]
    """Globs of the workspace files that can change the list: the agent's settings, and other Skills."""
    listed_keys: Sequence[str] = ()
    """The keys of the frontmatter that it shows besides the name and the description."""
    searches_below: bool = False
    """Whether it finds a Skill at any depth in those folders."""

    @abstractmethod
    def obstacles(self, files: Tree, frontmatter: Frontmatter) -> Iterator[Obstacle]:
        """What can be told from a Skill's files alone. Those that hide the Skill most come first."""

    @abstractmethod
    def preview(self, session: Session, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        """Ask the agent, with no model call, what it would list for the Skill that is installed in `folder`."""

    @abstractmethod
    def recorded(self, sandbox: Sandbox, folder: str) -> ListedSkill | None:
        """After a trial: what the agent's own records say that it listed, at any time."""

    def misplaced(self, folder: str) -> Obstacle | None:
        is_below = self.searches_below and folder.startswith(tuple(f"{each}/" for each in self.folders))
        if is_below or posixpath.dirname(folder) in self.folders:
            return None
        return Obstacle(
            f"it is installed in {folder}, and {self.title} looks for Skills in {self.folders[0]}. "
            "Remove its 'target', or name that folder in the prompt"
        )

    def is_called(self, name: str, text: str) -> bool:
        return bool(re.search(rf"(?<![\w/.]){re.escape(self.call_sign + name)}(?![\w/-])", text))


_DIGESTS: dict[tuple[str, type], str] = {}
"""Every suite of a repository asks about every Skill in it."""


def listing_digest(files: Tree, listing: SkillListing | None) -> str:
    """A hash of all that decides how a Skill is listed. Its instructions and its other files do not."""
    if (key := (files.digest, type(listing))) not in _DIGESTS:
        frontmatter = Frontmatter(files)
        values = [str(frontmatter.value(name)) for name in ("name", *(listing.listed_keys if listing else ()))]
        found = listing.obstacles(files, frontmatter) if listing and "SKILL.md" in files else ()
        hidden = [[each.key, each.intended, each.until_touched] for each in found]
        _DIGESTS[key] = digest([values, frontmatter.description, frontmatter.description_before_comment, hidden])
    return _DIGESTS[key]
