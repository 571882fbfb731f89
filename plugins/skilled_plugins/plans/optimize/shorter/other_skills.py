"""The files of a Skill on which other Skills or its plugin rely. Its own cases cannot show that those are needed."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skilled.contract.tree import File, parents
from skilled.plugin import Agent
from skilled.plugin.sources import read_file
from skilled_plugins.skills.links import MAX_TEXT_BYTES, links_in, text_in
from skilled_plugins.skills.siblings import folders_matching


def used_by_other_skills(agent: Agent) -> list[str]:
    """Those to which a Skill of the suite, of the plugin, or in a folder beside it links, by file or by folder,
    and those that the plugin's commands, agents or hooks name."""
    skill = agent.skill
    assert skill
    in_plugin = skill.plugin.skills.values() if skill.plugin else ()
    linked = [each.folder / path for each in (*agent.other_skills, *agent.siblings, *in_plugin) for path in each.shared]
    own = skill.folder.resolve()
    for folder in folders_matching(f"{glob.escape(str(own.parent))}/*"):
        linked += _linked_from(folder) if folder != own else ()
    paths = {os.path.relpath(os.path.realpath(path), own) for path in linked}
    in_own_folder = re.compile(rf"{re.escape(skill.folder.name)}/([\w./@+%-]+)")
    for file in (*(skill.plugin.files.values() if skill.plugin else ()), *_components_beside(own.parent)):
        paths.update(path.rstrip("./") for path in in_own_folder.findall(text_in(file)))
    return [path for path in skill.files if not paths.isdisjoint((path, *parents(path)))]


def _components_beside(skills: Path) -> Iterator[File]:
    """They are read here too, since a suite holds no plugin if its engine takes none."""
    for name in ("commands", "agents", "hooks") if skills.name == "skills" else ():
        for path in (skills.parent / name).rglob("*"):
            with suppress(ValueError):
                yield File(read_file(path, MAX_TEXT_BYTES))


def _linked_from(folder: Path) -> Iterator[Path]:
    for path in (folder / "SKILL.md", *folder.glob("references/*")):
        if path.is_symlink():
            yield path
        with suppress(ValueError):
            links = links_in(path.name, File(read_file(path, MAX_TEXT_BYTES)))
            yield from (path.parent / link.path for link in links if link.path.startswith("../"))
