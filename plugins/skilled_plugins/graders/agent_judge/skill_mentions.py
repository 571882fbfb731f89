"""Recognising the installed Skills' paths and text in what an agent did."""

import re
from functools import cached_property

from skilled.contract.tree import Tree
from skilled.plugin.conventions import installed_conventions

_PATH = re.compile(r"[\w./~$-]+")


class SkillMentions:
    """Finds and removes the paths and the text of one trial's Skills."""

    def __init__(self, installed: Tree, work: Tree) -> None:
        """`work` is the rest of the workspace. What could as well mean a file of that is not a trace."""
        self._installed = installed
        folders = [] if "SKILL.md" in installed else [path for path in installed if path.endswith("/SKILL.md")]
        self._folders = [path.removesuffix("/SKILL.md") for path in folders]
        self._plugins = _plugin_roots(installed)
        # Shared files lie beside the Skills in the agent's own folders, and a script among them may be run.
        beside = {path.rpartition("/")[0] for path in installed if path.startswith(".")} if folders else set()
        known = tuple(f"{folder}/" for folder in (*self._folders, *self._plugins))
        beside = {folder for folder in beside if "/" in folder and not f"{folder}/".startswith(known)} - work.folders
        self._folders = sorted({*self._folders, *self._plugins, *beside}, key=len, reverse=True)
        inside = tuple(f"{folder}/" for folder in self._folders)
        self._loose = {path for path in installed if not path.startswith(inside)}
        if self._loose:
            self._loose -= {ending for path in work for ending in _endings(path)}
        self._above = {folder.partition("/")[0] for folder in self._folders} - work.folders
        named = "|".join(map(re.escape, self._folders)) or "(?!)"
        self._folder = re.compile(rf"(?<![\w./~$-])(?:[\w./~$-]{{0,300}}/)?(?:{named})(?:/|(?![\w.-]))")
        # A task can be about Skills. Those that came with the case or that the agent wrote are then the work.
        is_about_skills = any(path.endswith("SKILL.md") for path in work)
        usual = () if is_about_skills else map(re.escape, [*installed_conventions().skill_folders, "SKILL.md"])
        self._mention = re.compile(rf"(?<![\w.-])(?:{'|'.join([named, *usual])})(?![\w-]|\.\w)")

    def named_in(self, text: str) -> bool:
        paths = _PATH.findall(text) if self._loose else ()
        return bool(self._mention.search(text)) or any(not self._loose.isdisjoint(_endings(path)) for path in paths)

    def without_folder(self, text: str) -> str:
        """It also takes a plugin's name from those of its Skills, subagents and tools."""
        for name in (root.rpartition("/")[2] for root in self._plugins):
            text = re.sub(rf"(?<![\w.-]){re.escape(name)}:(?=\w)|(?<=mcp__)plugin_{re.escape(name)}_", "", text)
        if not any(folder in text for folder in self._folders):
            return text
        return self._folder.sub(lambda found: "" if found[0].endswith("/") else ".", text)

    def without_entries(self, listing: str) -> str:
        """The output of `ls`, `find` or `grep -r`, less the lines about a Skill."""
        return "\n".join(line for line in listing.split("\n") if not self._is_entry(line))

    def without_text(self, output: str) -> str:
        return "\n".join(line for line in output.split("\n") if line.strip() not in self._lines)

    def _is_entry(self, line: str) -> bool:
        words = line.split()
        paths = (words[0].partition(":")[0], words[-1]) if words else ()
        return any(self.named_in(path) or path.strip("/").rpartition("/")[2] in self._above for path in paths)

    @cached_property
    def _lines(self) -> frozenset[str]:
        texts = (file.data.decode(errors="replace") for file in self._installed.values())
        return frozenset(line.strip() for text in texts for line in text.split("\n")) - {""}


def _plugin_roots(installed: Tree) -> list[str]:
    endings = [f"/{manifest}" for manifest in installed_conventions().plugin_manifests]
    return [path.removesuffix(ending) for ending in endings for path in installed if path.endswith(ending)]


def _endings(path: str) -> list[str]:
    """The ways to name a path from the folders above it, up to a depth that real paths stay within."""
    parts = path.rsplit("/", 16)
    return ["/".join(parts[start:]) for start in range(len(parts))]
