"""Telling from an agent's tool calls which Skills' instructions reached it, and when a trigger test is decided."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from skilled.contract.evidence import Activation, ToolCall, ToolResult
from skilled.plugin import Sandbox, Task, get_file
from skilled_plugins.engines.agent_cli.skill_text import SkillText, printed_lines

_READERS = ("Bash", "Read", "Grep", "exec")
_PLANNERS = ("TodoWrite", "TaskCreate", "TaskUpdate", "TaskList", "ToolSearch", "update_topic")
"""An agent that calls these has not begun the work yet."""
_START = r"(?<![\w.-])"
_GLOB = re.compile(r"skills/([\w.-]*\*[\w.*-]*)")
_CANNOT_OPEN = "No such file|Permission denied|not permitted|Is a directory"
HAND_OVER_STEPS = 4
"""The steps of work that are waited for after a Skill whose instructions name the one under test."""
REST_OF_STEP_SECONDS = 1
"""How long the other calls of a step may take to arrive."""


class SkillUse:
    """Follows the Skill under test through one conversation, and in a trigger test every other Skill as well."""

    def __init__(self, sandbox: Sandbox, task: Task) -> None:
        self.sandbox, self._task, self._name = sandbox, task, task.skill or ""
        self._folders = task.skill_folders
        self.folder = self._folders.get(self._name)
        self._own = [name for name in (self._name, *(task.members or ())) if name in self._folders]
        self._followed = list(self._folders) if task.stop_on_activation else self._own
        self._awaited = {self._name, *task.shared_with}
        self.chosen: dict[str, Activation] = {}
        """Each Skill that was chosen, in order, and whether it loaded."""
        self._steps_of_work = 0
        self._may_count_step = self._has_begun_work = self._is_step_answered = False

    @property
    def state(self) -> Activation:
        """In a task, a whole plugin may have worked through its hooks or its subagents."""
        is_known = self._name and (self._task.members is None or self._task.stop_on_activation)
        return self.chosen.get(self._name, "not_used" if is_known else "unknown")

    def is_named(self, name: str) -> bool:
        """Whether the agent means the Skill under test by a name."""
        return self._called(name) in self._own

    def is_in(self, text: str) -> bool:
        """Whether the text holds the path of its SKILL.md."""
        return any(_has_path(text, self._folders[name]) for name in self._own)

    def uses_server(self, plugin: str, server: str) -> bool:
        """Whether its instructions name a tool of one of its plugin's MCP servers."""
        prefixes = (re.sub(r"[^\w-]", "_", f"mcp__{each}__") for each in (server, f"plugin_{plugin}_{server}"))
        return any(self._texts[self._folders[name]].holds([prefix]) for prefix in prefixes for name in self._own)

    def note_name(self, name: str, loaded: bool) -> None:
        """The agent called a Skill by name. One that is not ours, such as a case's own, can take a prompt too."""
        if (known := self._called(name)) in self._followed:
            self._note(str(known), loaded)
        elif loaded and self._task.stop_on_activation and (name := name.lstrip("/")) not in ("", *self._own):
            self._note(name[:100], loaded)

    def note_path(self, text: str) -> None:
        """The agent was given the SKILL.md whose path is in the text."""
        for name in self._followed:
            if _has_path(text, self._folders[name]):
                self._note(name, loaded=True)

    def watch(self, call: ToolCall, result: ToolResult) -> None:
        """Reading SKILL.md loads a Skill. Listing it, or looking at its frontmatter alone, does not."""
        unloaded = [name for name in self._followed if self.chosen.get(name) != "loaded"]
        if not unloaded or call.name not in _READERS:
            return
        asked, output = json.dumps(call.arguments, ensure_ascii=False), str(result.content)
        for name in unloaded:
            base = posixpath.basename(self._folders[name])
            if "*" in asked or base in asked or base in output or name in output:
                self._watch_one(name, call, result, asked, output)

    def begin_step(self) -> None:
        """The model begins another reply. Only an engine that says so is stopped after another Skill has loaded."""
        self._is_step_answered = self._has_begun_work
        may_stop = self._task.stop_on_activation and not self._task.multi_turn
        self._may_count_step = may_stop and "loaded" in self.chosen.values()

    def begin_call(self, call: ToolCall) -> None:
        """A call of the current step. A step that chooses a Skill is not work, since another choice may follow it."""
        if not self._may_count_step or call.name in _PLANNERS:
            return
        self._may_count_step = False
        if call.name != "Skill" and "SKILL.md" not in str(call.arguments):
            self._steps_of_work += 1
            self._has_begun_work |= self._steps_of_work >= (HAND_OVER_STEPS if self._may_hand_over else 1)

    def end_call(self) -> None:
        """A call has its result, so the model has said all that it will in this step."""
        self._is_step_answered = self._has_begun_work

    def note_unanswered(self, calls: Iterable[ToolCall]) -> None:
        """The calls that were under way when the agent was stopped. The Skills that they ask for were chosen too."""
        for call in calls if self.is_decided else ():
            for name in self._asked_for(call):
                self._note(name, loaded=True)

    @property
    def is_decided(self) -> bool:
        """Whether a trigger test has its answer: the Skills in question have loaded, or the work began with others."""
        return self._task.stop_on_activation and (not self._unloaded_awaited or self._has_begun_work)

    @property
    def seconds_left(self) -> float | None:
        """When to stop the agent, if that is known."""
        if not self.is_decided:
            return None
        return REST_OF_STEP_SECONDS if self._unloaded_awaited and not self._is_step_answered else 0

    def fetch(self) -> None:
        """Read the Skills' files now, for when the sandbox will be busy."""
        _ = self._followed and self._texts

    @property
    def _unloaded_awaited(self) -> list[str]:
        return [name for name in self._awaited if self.chosen.get(name) != "loaded"]

    @property
    def _may_hand_over(self) -> bool:
        texts = (self._texts[self._folders[name]] for name in self.chosen if name in self._folders)
        return any(text.names(name) for text in texts for name in self._unloaded_awaited)

    def _note(self, name: str, loaded: bool) -> None:
        name = self._name if name in self._own else name
        if self.chosen.get(name) != "loaded":
            self.chosen[name] = "loaded" if loaded else "failed"

    def _called(self, name: str) -> str | None:
        """The installed Skill that a name means: that of its folder or else of its frontmatter, after its plugin's."""
        plugin, _, bare = name.lstrip("/").rpartition(":")
        if not bare:
            return None
        within = {each: folder for each, folder in self._folders.items() if self._plugin_of(folder) == plugin}
        by_folder = [each for each, folder in within.items() if posixpath.basename(folder) == bare]
        by_name = [each for each in (bare, f"{plugin}:{bare}") if each in within]
        as_command = [self._name] if self._task.members is not None and self._name in within and plugin else []
        return min(by_folder or by_name or as_command, key=lambda each: each != self._name, default=None)

    def _plugin_of(self, folder: str) -> str:
        roots = self._task.plugin_folders.items()
        return next((plugin for plugin, root in roots if f"{folder}/".startswith(f"{root}/")), "")

    def _asked_for(self, call: ToolCall) -> list[str]:
        """The Skills that a call would load."""
        if call.name == "Skill" and isinstance(call.arguments, dict):
            return list(filter(None, [self._called(str(call.arguments.get("skill")))]))
        asked = json.dumps(call.arguments, ensure_ascii=False) if call.name in _READERS else ""
        return [name for name in self._followed if "SKILL.md" in asked and re.search(self._file(name), asked)]

    def _file(self, name: str) -> str:
        return rf"{_START}{re.escape(posixpath.basename(self._folders[name]))}/SKILL\.md(?!\.?\w)"

    def _watch_one(self, name: str, call: ToolCall, result: ToolResult, asked: str, output: str) -> None:
        folder, file = self._folders[name], self._file(name)
        own_name = rf"name[\"']?:\s*[\"'\\]*{re.escape(name)}(?![\w.-])"
        is_reached = _reaches(asked, folder) or re.search(f"{file}|{own_name}", output)
        if is_reached and self._is_shown(folder, output, asked):
            self._note(name, loaded=True)
            return
        # A command that names the file may have failed for another reason.
        is_refused = call.name == "Read" or re.search(f"{file}.{{0,40}}({_CANNOT_OPEN})", output)
        if result.status != "success" and is_refused and re.search(file, asked):
            self._note(name, loaded=False)

    def _is_shown(self, folder: str, output: str, asked: str) -> bool:
        """Where other Skills open with the same lines, the rest of the output decides, and then the path."""
        own, lines = self._texts[folder], printed_lines(output)
        if not (places := list(own.places_in(lines))):
            return False
        alike = [other for other, text in self._texts.items() if other != folder and text.holds(own.opening)]
        for place in places:
            fit = own.fit(lines, place, own.opening[0])
            rivals = {other: self._texts[other].fit(lines, place, own.opening[0]) for other in alike}
            best = max(rivals.values(), default=-1)
            is_rival_meant = any(_reaches(asked, other) for other in alike if rivals[other] == fit)
            if fit > best or (fit == best and (_reaches(asked, folder) or not is_rival_meant)):
                return True
        return False

    @cached_property
    def _texts(self) -> dict[str, SkillText]:
        """By folder. Many Skills in one place are fetched together, since each call may cross to a container."""
        root, folders, watched = self.sandbox.workspace, self._folders.values(), self._task.watched_files
        paths = {folder: f"{folder}/SKILL.md" for folder in folders}
        # From the sandbox, they would count as the agent's reads.
        found = {path: watched[path].data for path in paths.values() if path in watched and watched[path].regular}
        for parent, count in Counter(posixpath.dirname(each) for each in folders if paths[each] not in found).items():
            entries = self.sandbox.get(f"{root}/{parent}") if parent and count > 3 else ()
            found |= {f"{parent}/{path}": file.data for path, file in entries if file.regular and "SKILL.md" in path}
        return {
            folder: SkillText(found.get(path) or get_file(self.sandbox, f"{root}/{path}") or b"")
            for folder, path in paths.items()
        }


def _has_path(text: str, folder: str) -> bool:
    return f"{folder}/SKILL.md" in text and bool(re.search(rf"{_START}{re.escape(folder)}/SKILL\.md", text))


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
