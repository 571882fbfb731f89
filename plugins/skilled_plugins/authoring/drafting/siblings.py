"""The Skills whose ground lies next to that of the one being drafted for."""

import glob
from contextlib import suppress

from skilled import api
from skilled.contract.tree import File, Tree
from skilled.errors import SkilledError
from skilled.plugin import Suite
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.skill_md import MAX_BYTES, repository_top, skill_name
from skilled.plugin.sources import read_file
from skilled_plugins.skills.siblings import folders_matching

MOST_SIBLINGS = 100


def sibling_descriptions(suite: Suite) -> dict[str, str]:
    """By name, nearest first: the suite's own siblings, the Skills beside it, and the rest of its repository."""
    assert suite.skill
    own, agent = suite.skill.folder, suite.agents[0]
    folders = [each.folder for each in agent.other_skills]
    for pattern in (*agent.sibling_globs, f"{glob.escape(str(own.parent))}/*"):
        folders += folders_matching(pattern)
    with suppress(SkilledError):  # A repository too large to search does not stop the drafting.
        if (top := repository_top(own)) and (repository := api.find_repository([top])):
            folders += (each.folder for each in repository.skills if each.folder)
    found = {suite.skill.name: ""}
    for folder in list(dict.fromkeys(folders))[: MOST_SIBLINGS + 1]:
        with suppress(ValueError, SkilledError):
            files = Tree({"SKILL.md": File(read_file(folder / "SKILL.md", MAX_BYTES))})
            found.setdefault(skill_name(folder), Frontmatter(files).description)
    return {name: description for name, description in found.items() if description}
