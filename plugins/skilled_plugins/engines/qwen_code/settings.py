"""The settings of a Qwen Code trial, and which of the user's own carry over to it."""

from collections.abc import Mapping
from typing import Any

from skilled.plugin import Task
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.preferences import Preferences, matching

KEY_VARIABLE = "SKILLED_MODEL_API_KEY"
"""It is not OPENAI_API_KEY, which a suite may hand in for its Skill to use with another provider."""
_VARIABLES = (
    r"QWEN_CODE_(MAX_OUTPUT_TOKENS|MAX_TOOL_CONCURRENCY|MAX_INLINE_MEDIA_BYTES|TOOL_CALL_STYLE|MODELS_DEV)",
    r"QWEN_CODE_(API|TOOL_EXECUTION)_TIMEOUT_MS|QWEN_COMPACT_\w+",
    r"QWEN_CODE_(DISABLE_CRON|(EN|DIS)ABLE_(ARTIFACT|WORKFLOWS)|ENABLE_AGENT_TEAM)",
)
_SETTINGS = {
    "model": "reasoningEffort|chatCompression|skipNextSpeakerCheck|skipStartupContext|maxSubagentDepth",
    "context": r"fileName|autoCompact\w+|clearContextOnIdle|fileFiltering",
    "tools": r"mode|freeform|eager|visible|disabled|toolSearch|listDirectory|todoWrite|truncateToolOutput\w+"
    "|use(Builtin)?Ripgrep|workflowsEnabled",
    "experimental": "cron|agentTeam|artifact",
}
_ENTRY = "provider's entry"
_CLEAN_ROOM: dict[str, dict[str, Any]] = {
    "general": {"enableAutoUpdate": False, "preventSystemSleep": False},
    "privacy": {"usageStatisticsEnabled": False},
    "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
    "skills": {"disabledLevels": ["bundled"]},
    "agents": {"crossSessionMessaging": False},
}


def preferences(variables: Mapping[str, str], own: Mapping[str, Any], entry: Mapping[str, Any]) -> Preferences:
    """`entry` holds what the user's settings say about this model, apart from the way to it."""
    groups = {group: matching(own.get(group, {}), names) for group, names in _SETTINGS.items()}
    found = {group: values for group, values in groups.items() if values}
    return Preferences(matching(variables, *_VARIABLES), found | {_ENTRY: entry})


def effort(account: Account) -> str | None:
    """The one that the CLI is asked for."""
    own = account.preferences.settings
    reasoning = own[_ENTRY]["generationConfig"].get("reasoning") or {}
    return account.suite_effort or own.get("model", {}).get("reasoningEffort") or reasoning.get("effort")


def for_trial(task: Task, account: Account) -> dict[str, Any]:
    found = {group: dict(values) for group, values in (_CLEAN_ROOM | dict(account.preferences.settings)).items()}
    entry = found.pop(_ENTRY)
    if account.suite_effort:
        found.setdefault("model", {})["reasoningEffort"] = account.suite_effort
    if task.output_schema:
        # In a folder that it does not trust, the CLI reads no settings or QWEN.md. The grader renames the rest.
        found["security"] = {"folderTrust": {"enabled": True}}
        found["context"] = {"fileFiltering": {"respectGitIgnore": False, "respectQwenIgnore": False}}
        found.pop("tools", None)
    if account.has_credential:
        extra = {"customHeaders": account.settings["headers"], "modalities": task.pictures and {"image": True}}
        generation = entry["generationConfig"] | {key: value for key, value in extra.items() if value}
        way = {"id": account.model, "baseUrl": account.endpoint, "envKey": KEY_VARIABLE}
        found["modelProviders"] = {account.settings["auth_type"]: [entry | way | {"generationConfig": generation}]}
    return found
