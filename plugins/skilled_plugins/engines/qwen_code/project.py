"""Refusing a workspace whose own files would make Qwen Code run something other than the suite's trial."""

import re
from collections.abc import Iterator
from contextlib import suppress

from skilled.plugin import Sandbox, Task, get_file
from skilled_plugins.engines.json_text import parse_commented_json

_ROUTE = "would change how the suite's model is reached, or which model answers"
_ROUTE_SETTINGS = ("modelProviders", "providerProtocol", "modelFallbacks", "proxy")
_ROUTE_VARIABLES = re.compile(r"(?im)^\s*(?:export\s+)?((?:https?|all)_proxy)\s*[=:]")
_RECORDS = "would keep the CLI's records of the conversation from skilled"


def conflicts(sandbox: Sandbox, task: Task) -> Iterator[str]:
    """The CLI lets these files override the settings that a trial is given."""
    dotenv, written = (
        (get_file(sandbox, f"{sandbox.workspace}/.qwen/{name}") or b"").decode("utf-8-sig", "replace")
        for name in (".env", "settings.json")
    )
    yield from (f".qwen/.env has {name}, which {_ROUTE}" for name in _ROUTE_VARIABLES.findall(dotenv))
    with suppress(ValueError, TypeError, AttributeError):  # The CLI has its own say on a file that it cannot read.
        for key, effect in _settings(written, task):
            yield f".qwen/settings.json has {key}, which {effect}"


def _settings(written: str, task: Task) -> Iterator[tuple[str, str]]:
    settings = parse_commented_json(written)
    general, advanced, skills, env = (settings.get(key) or {} for key in ("general", "advanced", "skills", "env"))
    yield from ((key, _ROUTE) for key in _ROUTE_SETTINGS if settings.get(key))
    yield from ((f"env.{name}", _ROUTE) for name in env if _ROUTE_VARIABLES.match(f"{name}="))
    if general.get("chatRecording") is False:
        yield "general.chatRecording", _RECORDS
    if advanced.get("runtimeOutputDir"):
        yield "advanced.runtimeOutputDir", _RECORDS
    installed = {name.lower() for name in task.skill_folders}
    listed = {
        key: {str(each).strip().lower() for each in skills.get(key) or ()}
        for key in ("disabled", "defaultDisabled", "enabled", "disabledLevels")
    }
    turned_off = {
        "disabled": listed["disabled"],
        "defaultDisabled": listed["defaultDisabled"] - listed["enabled"],
        "disabledLevels": installed if "project" in listed["disabledLevels"] else set(),
    }
    for key, names in turned_off.items():
        yield from ((f"skills.{key}", f"turns off the Skill '{name}'") for name in sorted(names & installed))
