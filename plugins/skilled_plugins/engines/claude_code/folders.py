"""Where Skills and plugins lie in Claude Code's workspace."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from skilled.plugin import AgentPlugin, Task
from skilled.plugin.skill_layout import levels_up

SKILLS, PLUGINS, NESTED = ".claude/skills", ".claude/plugins", ".claude/nested"
_IN_PLUGIN = re.compile(rf"{re.escape(PLUGINS)}/(?:_/)*([^/]+)")
_ALWAYS_LOADED = ("../../CLAUDE.", "../../rules/", "../../settings.")


def skill_folder(name: str, shared: Collection[str]) -> str:
    """A Skill lies deeper if its shared files would reach the case's, or be taken for the project's instructions."""
    levels = levels_up(shared)
    if levels < 3 and not any(path.startswith(_ALWAYS_LOADED) for path in shared):
        return f"{SKILLS}/{name}"
    return f"{NESTED}/{name}/{'_/' * (levels - 3)}{SKILLS}/{name}"


def plugin_folder(plugin: AgentPlugin) -> str:
    """It lies deep enough for all that it links to to stay among the plugins."""
    name = re.sub(r"[^\w.-]|^\.", "-", plugin.name) or "plugin"
    return f"{PLUGINS}/{'_/' * (plugin.levels_up - 1)}{name}"


def plugin_in(folder: str) -> str | None:
    """The name of the plugin that a Skill's folder lies in."""
    return found[1] if (found := _IN_PLUGIN.match(folder)) else None


def flags(workspace: str, task: Task) -> list[str]:
    """Those that make it find the plugins, and the Skills that lie deeper."""
    nested = (folder for folder in task.skill_folders.values() if folder.startswith(f"{NESTED}/"))
    return [
        *(f"--plugin-dir={workspace}/{folder}" for folder in task.plugin_folders.values()),
        *(f"--add-dir={workspace}/{folder.rpartition(f'/{SKILLS}/')[0]}" for folder in nested),
    ]


def why_not_loaded(init: Mapping[str, Any], folder: str | None) -> str | None:
    """From its first event: what is wrong with the plugin that a folder lies in, if it has refused it."""
    name = plugin_in(folder or "")
    if not name or "plugins" not in init or any(each.get("path", "").endswith(f"/{name}") for each in init["plugins"]):
        return None
    errors = (each for each in init.get("plugin_errors", ()) if name in f"{each.get('plugin')} {each.get('path')}")
    return " ".join([f"Claude Code does not load the plugin '{name}'.", *(each["message"] for each in errors)])
