"""What would keep a Skill from the model, as far as its files tell, and which cases that matters to."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from skilled import entry_points
from skilled.contract.tree import Tree
from skilled.contract.workspace import matching
from skilled.errors import SkilledError
from skilled.plugin import registry
from skilled.plugin.case import Case
from skilled.plugin.engine import Engine
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.listing import Obstacle, SkillListing

Prospect = Literal["unaffected", "likely", "possible", "none"]
"""Whether a case can be measured in spite of an obstacle. For `likely` and `possible`, only the trial can tell."""


def obstacles(files: Tree, listings: Sequence[SkillListing], folder: str | None = None) -> Iterator[Obstacle]:
    """For the given agents. `folder` is where the Skill is installed, if that is known."""
    if "SKILL.md" not in files:
        for name in (name for name in files if name.lower() == "skill.md"):
            yield Obstacle(f"its file is named {name}, and agents look for SKILL.md. Rename it")
        return
    frontmatter = Frontmatter(files)
    for listing in listings:
        yield from filter(None, [folder and listing.misplaced(folder)])
        yield from listing.obstacles(files, frontmatter)
    yield from filter(None, [cut_at_comment(frontmatter)] if listings else ())


def cut_at_comment(frontmatter: Frontmatter) -> Obstacle | None:
    if (kept := frontmatter.description_before_comment) is None:
        return None
    left = f"it only as far as '{'…' * (len(kept) > 60)}{kept[-60:]}'" if kept else "none of it"
    message = f"YAML takes ' #' in the description for a comment, so the model gets {left}. Put quotes around it"
    return Obstacle(message, "description", loads_by_name=True)


def installed_listings() -> list[SkillListing]:
    """Those of every engine that loads, for a Skill that has no suite to name one."""
    found = []
    for name in entry_points.names("engines"):
        with suppress(SkilledError):
            found.append(registry.load_class("engines", name, Engine).skill_listing)
    return list(dict.fromkeys(filter(None, found)))


def not_offered(name: str, obstacle: Obstacle) -> str:
    return f"the Skill '{name}' is not offered to the model: {obstacle.message}"


def prospect(obstacle: Obstacle, case: Case, listing: SkillListing, name: str, folder: str) -> Prospect:
    said = f"{case.prompt}\n{case.scenario or ''}"
    if obstacle.intended and case.checks.should_trigger is False:
        return "unaffected"  # The case checks that the author's setting holds.
    if obstacle.loads_by_name and any(listing.is_called(each, said) for each in (name, posixpath.basename(folder))):
        return "unaffected"
    if _points_to(folder, said, case.inputs):
        return "unaffected"
    if not obstacle.until_touched:
        return "none"
    named = [word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", said)]
    return "likely" if matching([*case.inputs, *named], obstacle.until_touched) else "possible"


def _points_to(folder: str, said: str, inputs: Tree) -> bool:
    """Whether the prompt, or a note at the top of the workspace, tells the agent where the Skill is."""
    if "SKILL.md" in said:
        return True
    place = "SKILL.md" if folder == "." else folder if "/" in folder else f"{folder}/"
    notes = (file.data for path, file in inputs.items() if "/" not in path and path.endswith(".md"))
    return place in said or any(place.encode() in note for note in notes)
