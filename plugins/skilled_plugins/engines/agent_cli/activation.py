"""Telling from an agent's tool calls whether the Skill's instructions reached it."""

import json
import posixpath
import re
from functools import cached_property

from skilled.contract.evidence import Activation, ToolCall, ToolResult
from skilled.plugin.engine import Task
from skilled.plugin.sandbox import Sandbox, get_file

_FRONTMATTER = re.compile(r"\A\s*---.*?^---[^\n]*", re.DOTALL | re.MULTILINE)
_READERS = ("Bash", "Read", "Grep", "exec")


class SkillUse:
    """Follows the Skill under test through one conversation."""

    def __init__(self, sandbox: Sandbox, task: Task) -> None:
        self._sandbox, self._name = sandbox, task.skill
        self.folder = task.skill_folders.get(task.skill or "")
        self.state: Activation = "not_used" if task.skill else "unknown"

    def is_named(self, name: str) -> bool:
        """Claude Code calls a Skill by its folder, and Codex by its frontmatter."""
        return name.lstrip("/") in (self._name, self.folder and posixpath.basename(self.folder))

    def is_in(self, text: str) -> bool:
        return bool(self.folder) and f"{self.folder}/SKILL.md" in text

    def note(self, loaded: bool) -> None:
        if self.state != "loaded":
            self.state = "loaded" if loaded else "failed"

    def watch(self, call: ToolCall, result: ToolResult) -> None:
        """Reading SKILL.md loads the Skill. Listing it, or looking at its frontmatter alone, does not."""
        if not self.folder or self.state == "loaded" or call.name not in _READERS:
            return
        asked, output, name = json.dumps(call.arguments), str(result.content), posixpath.basename(self.folder)
        if not any(clue in asked for clue in ("SKILL", name, "skills")) and f"name: {self._name}" not in output:
            return
        if (name in asked or str(self._name) in output) and self._shown_in(output):
            self.note(loaded=True)
        elif result.status != "success" and f"{name}/SKILL.md" in asked:
            self.note(loaded=False)

    def _shown_in(self, output: str) -> bool:
        return bool(self.opening) and all(
            line in output or json.dumps(line, ensure_ascii=False)[1:-1] in output for line in self.opening
        )

    @cached_property
    def opening(self) -> list[str]:
        """The first lines of the instructions."""
        data = self.folder and get_file(self._sandbox, f"{self._sandbox.workspace}/{self.folder}/SKILL.md")
        text = (data or b"").decode("utf-8-sig", errors="replace")
        body = _FRONTMATTER.sub("", text).strip() or text
        return [line.strip()[:80] for line in body.splitlines() if line.strip()][:3]


def misplaced(task: Task, *searched: str) -> list[str]:
    """A warning for each Skill whose `target` is not where this agent looks."""
    return [
        f"the Skill '{name}' is installed in {folder}, but this agent only lists those in {searched[0]}"
        for name, folder in task.skill_folders.items()
        if posixpath.dirname(folder) not in searched
    ]
