"""The names that agents give to their files and tools. Engines declare them, so that nothing else need list them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Literal, get_args

from skilled import entry_points
from skilled.errors import SkilledError
from skilled.plugin import registry

ToolKind = Literal["shell", "read", "write", "list", "search", "skill", "web", "subagent"]


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """What an engine declares about its agent. It holds whenever the engine is installed, in use or not."""

    providers: Sequence[str] = ()
    """The providers that the name of a model may start with, as in `provider/model`."""
    settings: Sequence[str] = ()
    """The names of the files and folders in a workspace that configure the agent. A judge gets them renamed."""
    skill_folders: Sequence[str] = ()
    """The folders in which it looks for Skills. A judge is not shown a search of them."""
    plugin_manifests: Sequence[str] = ()
    """The paths, from a plugin's root, of the files that declare it. A judge is not shown that folder or its name."""
    private_files: Sequence[str] = ()
    """The names of settings files that may hold credentials, which are not installed with a Skill."""
    skill_settings: Sequence[str] = ()
    """Globs of the files beside SKILL.md that it reads, which `validate` gives to its `SkillListing`."""
    bracketed_keys: Sequence[str] = ()
    """The keys of the frontmatter whose value it reads as text although it has brackets, as in `[a] [b]`."""
    tools: Mapping[ToolKind, Sequence[str]] = field(default_factory=dict)
    """The names of its tools in a transcript, by what they do."""

    def is_tool(self, name: str, *kinds: ToolKind) -> bool:
        """Whether a tool is of one of these kinds, in any letter case."""
        return any(name.lower() == tool.lower() for kind in kinds for tool in self.tools.get(kind, ()))


@cache
def installed_conventions() -> Conventions:
    """Those of all the engines that load, together. This imports them all, so ask only when the answer matters."""
    found: list[Conventions] = []
    for name in entry_points.names("engines"):
        with suppress(SkilledError, AttributeError):
            found.append(registry.load("engines", name).conventions)
    lists = (each.name for each in fields(Conventions) if each.name != "tools")
    joined: dict[str, Any] = {name: [item for each in found for item in getattr(each, name)] for name in lists}
    tools = {kind: [tool for each in found for tool in each.tools.get(kind, ())] for kind in get_args(ToolKind)}
    return Conventions(**joined, tools=tools)
