"""Which settings of Codex's config.toml carry over to a trial, besides the way to the model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skilled.contract.tree import File, Tree
from skilled_plugins.engines.agent_cli.account import read_named
from skilled_plugins.engines.agent_cli.preferences import Preferences, matching

EFFORT = "model_reasoning_effort"
_CATALOGUE = "model_catalog_json"
_SETTINGS = (
    f"{EFFORT}|model_reasoning_summary|model_supports_reasoning_summaries|model_verbosity",
    r"tool_output_token_limit|background_terminal_max_timeout|project_doc_\w+|include_\w+",
    "web_search|tools|goals|experimental_use_unified_exec_tool",
)
_PROVIDER_SETTINGS = (r"model_context_window|model_\w*compact\w*|service_tier|responses|responses_api_metadata",)
_AGENTS = (r"enabled|max_\w+|job_max_runtime_seconds|interrupt_message|default_subagent_reasoning_effort",)
_FEATURES_LEFT = (
    # They decide what a command may do, which the trial's sandbox does.
    r"\w*(guardian|landlock|sandbox|permission|approval|network_proxy|credential)[\w.]*",
    # They reach for the user's own things, or change how the Skills are found and listed.
    r"\w*(memor|hooks|chronicle|plugin|skill|secret)\w*",
)


def find_preferences(config: Mapping[str, Any], folder: Path, same_provider: bool) -> Preferences:
    """Some, such as the names of models, only suit the provider for which they were written."""
    settings = matching(config, *_SETTINGS, *_PROVIDER_SETTINGS * same_provider)
    features = config.get("features", {})
    left = matching(features, *_FEATURES_LEFT)
    # Any other key of `agents` is a subagent that the user wrote.
    agents = matching(config.get("agents", {}), *_AGENTS, *["default_subagent_model"] * same_provider)
    tables = {
        "agents": {key: value for key, value in agents.items() if not isinstance(value, dict)},
        "features": {name: value for name, value in features.items() if name not in left},
        "skills": matching(config.get("skills", {}), "max_context_tokens"),
    }
    settings |= {name: table for name, table in tables.items() if table}
    if not (same_provider and _CATALOGUE in config):
        return Preferences(settings=settings)
    catalogue = File(read_named(folder / Path(config[_CATALOGUE]).expanduser(), _CATALOGUE))
    name = f"models-{catalogue.sha256}.json"  # So that the setting's fingerprint is that of the content.
    return Preferences(settings=settings | {_CATALOGUE: name}, files=Tree({f".codex/{name}": catalogue}))
