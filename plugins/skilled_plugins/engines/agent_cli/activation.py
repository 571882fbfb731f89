"""Telling from an agent's tool calls whether the Skill's instructions reached it."""

import json
import posixpath
import re
from fnmatch import fnmatchcase
from functools import cached_property

from skilled.contract.evidence import Activation, ToolCall, ToolResult
from skilled.plugin import Sandbox, Task, get_file
from skilled_plugins.engines.agent_cli.skill_text import SkillText, printed_lines

_READERS = ("Bash", "Read", "Grep", "exec")
_START = r"(?<![\w.-])"
_GLOB = re.compile(r"skills/([\w.-]*\*[\w.*-]*)")
_CANNOT_OPEN = "No such file|Permission denied|not permitted|Is a directory"


class SkillUse:
    """Follows the Skill under test through one conversation."""

    def __init__(self, sandbox: Sandbox, task: Task) -> None:
        self._sandbox, self._name = sandbox, task.skill or ""
        self.folder = task.skill_folders.get(self._name)
        self._others = [folder for name, folder in task.skill_folders.items() if name != self._name]
        self.state: Activation = "not_used" if task.skill else "unknown"

    def is_named(self, name: str) -> bool:
        """Claude Code calls a Skill by its folder, and Codex by its frontmatter."""
        name = name.lstrip("/")
        if not self.folder or name == posixpath.basename(self.folder):
            return bool(self.folder)
        return name == self._name and name not in map(posixpath.basename, self._others)

    def is_in(self, text: str) -> bool:
        """Whether the text holds the path of its SKILL.md."""
        return bool(self.folder and re.search(rf"{_START}{re.escape(self.folder)}/SKILL\.md", text))

    def note(self, loaded: bool) -> None:
        if self.state != "loaded":
            self.state = "loaded" if loaded else "failed"

    def watch(self, call: ToolCall, result: ToolResult) -> None:
        """Reading SKILL.md loads the Skill. Listing it, or looking at its frontmatter alone, does not."""
        if not self.folder or self.state == "loaded" or call.name not in _READERS:
            return
        asked, output = json.dumps(call.arguments, ensure_ascii=False), str(result.content)
        file = rf"{_START}{re.escape(posixpath.basename(self.folder))}/SKILL\.md(?!\.?\w)"
        own_name = rf"name[\"']?:\s*[\"'\\]*{re.escape(self._name)}(?![\w.-])"
        is_reached = _reaches(asked, self.folder) or re.search(f"{file}|{own_name}", output)
        if is_reached and self._is_shown(output, asked):
            self.note(loaded=True)
            return
        # A command that names the file may have failed for another reason.
        is_refused = call.name == "Read" or re.search(f"{file}.{{0,40}}({_CANNOT_OPEN})", output)
        if result.status != "success" and is_refused and re.search(file, asked):
            self.note(loaded=False)

    def fetch(self) -> None:
        """Read the Skills' files now, for when the sandbox will be busy."""
        _ = self.folder and self._texts

    def _is_shown(self, output: str, asked: str) -> bool:
        """Where other Skills open with the same lines, the rest of the output decides, and then the path."""
        assert self.folder
        own, lines = self._texts[self.folder], printed_lines(output)
        alike = [folder for folder in self._others if self._texts[folder].holds(own.opening)]
        for place in own.places_in(lines):
            fit = own.fit(lines, place, own.opening[0])
            rivals = {folder: self._texts[folder].fit(lines, place, own.opening[0]) for folder in alike}
            best = max(rivals.values(), default=-1)
            is_rival_meant = any(_reaches(asked, folder) for folder in alike if rivals[folder] == fit)
            if fit > best or (fit == best and (_reaches(asked, self.folder) or not is_rival_meant)):
                return True
        return False

    @cached_property
    def _texts(self) -> dict[str, SkillText]:
        folders = filter(None, [self.folder, *self._others])
        return {
            folder: SkillText(get_file(self._sandbox, f"{self._sandbox.workspace}/{folder}/SKILL.md") or b"")
            for folder in folders
        }


def _reaches(asked: str, folder: str) -> bool:
    """Whether a call names the folder, its SKILL.md, or a pattern that could be either."""
    name = posixpath.basename(folder)
    named = rf"{_START}{re.escape(name)}(/SKILL\.md|/[\w.-]*\*|/?(?![\w./-]))"
    return bool(re.search(named, asked)) or any(fnmatchcase(name, glob) for glob in _GLOB.findall(asked))


def misplaced(task: Task, *searched: str) -> list[str]:
    """A warning for each Skill whose `target` is not where this agent looks."""
    return [
        f"the Skill '{name}' is installed in {folder}, but this agent only lists those in {searched[0]}"
        for name, folder in task.skill_folders.items()
        if posixpath.dirname(folder) not in searched
    ]
