"""Which of the user's Gemini CLI settings carry over to a trial, besides the way to the model."""

from collections.abc import Mapping
from typing import Any

from skilled_plugins.engines.agent_cli.preferences import Preferences

_SETTINGS = {
    "model": "compressionThreshold disableLoopDetection requestTimeoutMs skipNextSpeakerCheck summarizeToolOutput",
    "context": "fileName fileFiltering importFormat includeDirectoryTree",
    "tools": "disableLLMCorrection shell truncateToolOutputThreshold useRipgrep",
    "general": "plan.enabled plan.modelRouting topicUpdateNarration",
    "experimental": "contextManagement directWebFetch enableAgents generalistProfile powerUserProfile taskTracker",
}
_PATHS = ["useWriteTodos", *(f"{group}.{key}" for group, keys in _SETTINGS.items() for key in keys.split())]
_PROVIDER_PATHS = ["modelConfigs", "experimental.dynamicModelConfiguration", "agents.overrides", "billing.vertexAi"]


def find_preferences(settings: Mapping[str, Any], same_provider: bool) -> Preferences:
    """By their dotted paths. Some, such as the names of models, only suit the provider for which they were written."""
    found = {path: setting(settings, path) for path in _PATHS + _PROVIDER_PATHS * same_provider}
    return Preferences(settings={path: value for path, value in found.items() if value is not None})


def setting(settings: Mapping[str, Any], path: str) -> Any:
    """The value at a dotted path, or None."""
    value: Any = settings
    for key in path.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
