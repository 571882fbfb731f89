"""Which of Claude Code's variables, settings and state carry over to a trial, besides the way to the model."""

import json
from collections.abc import Mapping
from typing import Any

from skilled.contract.tree import File, Tree
from skilled_plugins.engines.agent_cli.preferences import Preferences, matching

EFFORT = "CLAUDE_CODE_EFFORT_LEVEL"
_VARIABLES = (
    # Thinking and speed
    rf"{EFFORT}|MAX_THINKING_TOKENS|DISABLE_INTERLEAVED_THINKING|CLAUDE_CODE_(SUBAGENT|ALWAYS_ENABLE)_EFFORT",
    r"CLAUDE_CODE_DISABLE_(THINKING|ADAPTIVE_THINKING|ULTRATHINK|FAST_MODE)|CLAUDE_CODE_SKIP_FAST_MODE_\w+",
    # The size of a reply, of the context, of the list of Skills and of what a tool returns
    r"CLAUDE_CODE_(MAX_OUTPUT_TOKENS|DISABLE_1M_CONTEXT|AUTO_COMPACT_WINDOW|FILE_READ_MAX_\w+)",
    r"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE|DISABLE_(AUTO_)?COMPACT|SLASH_COMMAND_TOOL_CHAR_BUDGET",
    r"(BASH|TASK)_MAX_OUTPUT_LENGTH|MAX_MCP_OUTPUT_TOKENS|BASH_(DEFAULT|MAX)_TIMEOUT_MS|MCP_TOOL_TIMEOUT",
    # Caching, and what a gateway may not understand
    r"(DISABLE|ENABLE|FORCE)_PROMPT_CACHING\w*|CLAUDE_CODE_(\w+_)?PROMPT_CACHE_TTL",
    r"CLAUDE_CODE_(DISABLE_EXPERIMENTAL_BETAS|ATTRIBUTION_HEADER|ENABLE_FINE_GRAINED_TOOL_STREAMING)",
    # The CLI's own tools and prompt
    r"ENABLE_TOOL_SEARCH|CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR|CLAUDE_AGENT_SDK_DISABLE_BUILTIN_AGENTS",
    r"CLAUDE_CODE_DISABLE_(ADVISOR_TOOL|BACKGROUND_TASKS|CRON|EXPLORE_PLAN_AGENTS|GIT_INSTRUCTIONS)",
    r"CLAUDE_CODE_DISABLE_(WEB_FETCH|WORKFLOWS)|CLAUDE_CODE_ENABLE_(TASKS|TODO_TOOLS)",
    r"CLAUDE_CODE_DISABLE_(AGENT_VIEW|CURRENT_DATE|ENVIRONMENT_INFO)",
    r"CLAUDE_CODE_ENABLE_(CHAPTERS|DEPRECATED_ADVISOR|EXPERIMENTAL_ADVISOR_TOOL|TOKEN_USAGE_ATTACHMENT)",
    r"CLAUDE_CODE_(EXPERIMENTAL_AGENT_TEAMS|FORK_SUBAGENT|INLINE_TOOLS|SIMPLE_SYSTEM_PROMPT|WEB_FETCH_AGENT)",
    r"CLAUDE_CODE_MAX_(CONCURRENT_SUBAGENTS|SUBAGENT_SPAWN_DEPTH|TOOL_USE_CONCURRENCY|WEB_SEARCHES_PER_SESSION)",
)
_PROVIDER_VARIABLES = (
    r"ANTHROPIC_(\w*MODEL\w*|BETAS)",
    r"CLAUDE_CODE_((WORKFLOW_)?SUBAGENT_MODEL(_FORCE)?|WEB_SEARCH_MODEL|DISABLE_LEGACY_MODEL_REMAP)",
    r"CLAUDE_CODE_(MAX_CONTEXT_TOKENS|MODEL_CAPABILITIES|EXTRA_BODY|SUBSCRIPTION_TYPE|RATE_LIMIT_TIER)",
)
_SETTINGS = (
    "effortLevel|maxEffortLevel|modelSettings|ultracode|alwaysThinkingEnabled|showThinkingSummaries",
    "fastMode|fastModePerSessionOptIn|promptCacheTtl|subagentPromptCacheTtl|autoCompactEnabled|autoCompactWindow",
    "skillListingBudgetFraction|skillListingMaxDescChars|bashOutputMaxChars|taskOutputMaxChars",
    "disableSkillShellExecution|disableWorkflows|enableWorkflows|workflowSizeGuideline|includeGitInstructions",
    "workflowKeywordTriggerEnabled|todoFeatureEnabled|skipWebFetchPreflight|disableAgentView",
)
_PROVIDER_SETTINGS = ("model|modelOverrides|advisorModel|availableModels|enforceAvailableModels|deniedModels",)
_PROVIDER_STATE = "orgModelDefaultCache|modelAccessCache"
"""What the CLI has learned of an organisation's default model, and of the models that it may use."""


def general(variables: Mapping[str, str], settings: Mapping[str, Any]) -> Preferences:
    """Those that suit any provider."""
    return Preferences(matching(variables, *_VARIABLES), matching(settings, *_SETTINGS))


def with_provider(
    found: Preferences, variables: Mapping[str, str], settings: Mapping[str, Any], state: Mapping[str, Any]
) -> Preferences:
    """Add those, such as the names of models, that only suit the provider for which they were written."""
    known = {key: value for key, value in matching(state, _PROVIDER_STATE).items() if value}
    organisation = matching(state.get("oauthAccount") or {}, "organizationUuid")
    return Preferences(
        {**found.variables, **matching(variables, *_PROVIDER_VARIABLES)},
        {**found.settings, **matching(settings, *_PROVIDER_SETTINGS)},
        Tree({".claude.json": File(json.dumps(known | {"oauthAccount": organisation}).encode())} if known else {}),
    )
