"""One call to the model, readable in the same way whichever protocol carried it."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

Protocol = Literal["messages", "responses", "chat", "gemini"]
MessageKind = Literal["system", "user", "assistant", "result"]
_RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")
_SKILL_LIST = re.compile(r"(?:for use with the Skill tool:|### Available skills)\n(.*?)(?:\n<|\n#|\Z)", re.DOTALL)
_LISTED_SKILL = re.compile(r"^- (\S+?)(?: \((?!file: )(.*?)\))?(?::(?: (.*?))??)?(?: \(file: (.*)\))?$", re.MULTILINE)
_TAGGED_SKILL = re.compile(
    r"<skill>\s*<name>\s*(.*?)\s*</name>\s*(?:<description>\s*(.*?)(?: \(project\))?\s*</description>)?", re.DOTALL
)
_COPILOTS_CLOCK = re.compile(r"\A<current_datetime>.*</current_datetime>\n\n")
_CODEX_SKILLS = ".agents/skills/"
_KINDS: dict[str, MessageKind] = {"user": "user", "assistant": "assistant", "model": "assistant", "tool": "result"}


@dataclass(frozen=True)
class Request:
    """One call that the model received. `headers` have lower-case names."""

    protocol: Protocol
    path: str
    headers: Mapping[str, str]
    body: dict[str, Any]

    @property
    def model(self) -> str:
        in_path = re.search(r"/models/([^/:]+):", self.path)
        return in_path[1] if in_path else str(self.body.get("model", ""))

    @property
    def key(self) -> str:
        key = self.headers.get("x-api-key") or self.headers.get("x-goog-api-key")
        return key or self.headers.get("authorization", "").removeprefix("Bearer ")

    @property
    def is_streamed(self) -> bool:
        return bool(self.body.get("stream")) or ":streamGenerateContent" in self.path

    @property
    def is_routing(self) -> bool:
        """Whether Gemini CLI asks how hard the prompt is, in order to choose a model for it."""
        schema = self._asked.get("generationConfig", {}).get("responseJsonSchema", {})
        return not {"complexity_score", "model_choice"}.isdisjoint(schema.get("properties", ()))

    @property
    def is_wrapped(self) -> bool:
        """Whether it is for the service of Gemini's logins, which wraps each request and reply in another object."""
        return self.protocol == "gemini" and "request" in self.body

    @property
    def text(self) -> str:
        """All that the model was told and has said, without the tools' definitions."""
        system = _text(
            [self._asked[key] for key in ("system", "instructions", "systemInstruction") if key in self._asked]
        )
        return "\n".join([system, *(text for _, text in self._parts)])

    @property
    def prompt(self) -> str:
        """The last text in the user's role. Claude Code also delivers a Skill's body in that role."""
        said = [_COPILOTS_CLOCK.sub("", text) for kind, text in self._parts if kind == "user"]
        return next((text for text in reversed(said) if not text.startswith("<system-reminder>")), "")

    @property
    def skills(self) -> dict[str, str]:
        """The description of each Skill that the agent lists. It is empty where only the name is given."""
        return {name: description for name, _, description, _ in self._listed}

    def listed_name(self, skill: str) -> str:
        """What the agent calls a Skill, which in a plugin has the plugin's name before it."""
        names = {known: name for name, other, _, _ in self._listed for known in (other, name)}
        in_plugins = (name for known, name in names.items() if known.endswith(f":{skill}"))
        return skill if skill in names else next(in_plugins, skill)

    def skill_file(self, skill: str) -> str:
        """The path of a Skill's SKILL.md in Codex's workspace. Its list starts from the root, or from a short name."""
        listed = next((path for name, _, _, path in self._listed if name == skill and path), f"/{skill}/SKILL.md")
        _, is_whole, below = listed.rpartition(_CODEX_SKILLS)
        return _CODEX_SKILLS + (below if is_whole else listed.partition("/")[2])

    @property
    def best_skill(self) -> str | None:
        """The Skill whose description has the most words of the prompt, and of equals the first. None if none has any.

        Words of under four letters do not count.
        """
        asked = _words(self.prompt)
        shared = {name: len(asked & _words(description)) for name, description in self.skills.items()}
        return max(shared, key=shared.__getitem__) if any(shared.values()) else None

    @property
    def results(self) -> list[str]:
        """What each tool call so far returned."""
        return [text for kind, text in self._parts if kind == "result"]

    @property
    def position(self) -> int:
        """How many replies the model has already given in this conversation."""
        kinds = [kind for kind, _ in self._parts]
        return sum(now == "assistant" != before for before, now in zip([None, *kinds], kinds, strict=False))

    @property
    def tools(self) -> list[str]:
        return [tool.get("name", "") for tool in self._tools]

    def parameters(self, tool: str) -> list[str]:
        """The names of an offered tool's parameters."""
        found = next((each for each in self._tools if each.get("name") == tool), {})
        schema = found.get("parameters") or found.get("input_schema") or found.get("parametersJsonSchema") or {}
        return list(schema.get("properties", ()))

    @property
    def _asked(self) -> dict[str, Any]:
        return self.body["request"] if self.is_wrapped else self.body

    @property
    def _tools(self) -> list[dict[str, Any]]:
        groups = [*self._asked.get("tools", ()), *(tool for item in self._items for tool in item.get("tools", ()))]
        listed = [tool for group in groups for tool in group.get("tools", group.get("functionDeclarations", [group]))]
        return [tool.get("function", tool) for tool in listed]

    @property
    def _items(self) -> list[dict[str, Any]]:
        items = self.body.get("messages") or self.body.get("input") or self._asked.get("contents") or []
        return [{"role": "user", "content": items}] if isinstance(items, str) else items

    @cached_property
    def _listed(self) -> list[tuple[str, str, str, str]]:
        """The name, other name, description and file of each listed Skill."""
        lines = [skill for listed in _SKILL_LIST.findall(self.text) for skill in _LISTED_SKILL.findall(listed)]
        descriptions = [tool.get("description", "") for tool in self._tools]
        lists = re.findall(
            r"<available_skills>.*?</available_skills>", "\n".join([self.text, *descriptions]), re.DOTALL
        )
        return lines + [(name, "", description, "") for name, description in _TAGGED_SKILL.findall("".join(lists))]

    @cached_property
    def _parts(self) -> list[tuple[MessageKind, str]]:
        return [part for item in self._items for part in _parts(item)]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.casefold()))


def _parts(item: dict[str, Any]) -> Iterator[tuple[MessageKind, str]]:
    if item.get("type") in _RESULTS:
        yield "result", _text(item.get("output"))
        return
    kind = "assistant" if "call_id" in item else _KINDS.get(item.get("role", ""), "system")
    content = item.get("content", item.get("parts"))
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict) and "functionResponse" in block:
            response = block["functionResponse"].get("response", {})
            yield "result", str(response.get("output") or response.get("error") or json.dumps(response))
            continue
        is_result = isinstance(block, dict) and block.get("type") in _RESULTS
        yield "result" if is_result else kind, _text(block)


def _text(content: Any) -> str:
    if isinstance(content, dict):
        return _text(content.get("text") or content.get("content") or content.get("parts"))
    return "\n".join(map(_text, content)) if isinstance(content, list) else content or ""
