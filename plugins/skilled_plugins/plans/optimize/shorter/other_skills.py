"""The files of a Skill on which other Skills rely. Its own cases cannot show that those are needed."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skilled.contract.tree import File, parents
from skilled.plugin import Agent
from skilled.plugin.sources import read_file
from skilled_plugins.skills.links import MAX_TEXT_BYTES, links_in
from skilled_plugins.skills.siblings import folders_matching


def used_by_other_skills(agent: Agent) -> list[str]:
    """Those to which a Skill of the suite, of the plugin, or in a folder beside it links, by file or by folder."""
    skill = agent.skill
    assert skill
    in_plugin = skill.plugin.skills.values() if skill.plugin else ()
    linked = [each.folder / path for each in (*agent.other_skills, *agent.siblings, *in_plugin) for path in each.shared]
    own = skill.folder.resolve()
    for folder in folders_matching(f"{glob.escape(str(own.parent))}/*"):
        linked += _linked_from(folder) if folder != own else ()
    paths = {os.path.relpath(os.path.realpath(path), own) for path in linked}
    return [path for path in skill.files if not paths.isdisjoint((path, *parents(path)))]


def _linked_from(folder: Path) -> Iterator[Path]:
    for path in (folder / "SKILL.md", *folder.glob("references/*")):
        if path.is_symlink():
            yield path
        with suppress(ValueError):
            links = links_in(path.name, File(read_file(path, MAX_TEXT_BYTES)))
            yield from (path.parent / link.path for link in links if link.path.startswith("../"))
