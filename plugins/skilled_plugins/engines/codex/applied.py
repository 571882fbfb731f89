"""The model and effort that Codex settles on, by its own catalogue of models."""

from typing import Any

from skilled.errors import SkilledError
from skilled.plugin import Sandbox, Task
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.codex.preferences import EFFORT
from skilled_plugins.engines.codex.session import CodexSession
from skilled_plugins.engines.json_text import parse_json

CatalogueEntry = dict[str, Any]
_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
"""Those of the Responses API, for a model that is not in the catalogue."""


def model_and_effort(sandbox: Sandbox, account: Account) -> tuple[str | None, str | None]:
    """With no model call. Codex sends any word as the effort, so one that the model lacks is refused here."""
    entry = _entry(_catalogue(sandbox, account), account.model)
    model = account.model or entry.get("slug")
    levels = [level["effort"] for level in entry.get("supported_reasoning_levels", ())] or _LEVELS
    if account.suite_effort and account.suite_effort not in levels:
        fix = f"Choose one of: {', '.join(levels)}."
        raise SkilledError(f"Codex has no effort '{account.suite_effort}' for {model or 'its model'}. {fix}")
    return model, account.suite_effort or account.preferences.settings.get(EFFORT) or entry.get(
        "default_reasoning_level"
    )


def _catalogue(sandbox: Sandbox, account: Account) -> list[CatalogueEntry]:
    """In Codex's order of choice. If there is none, the first trial says what is wrong."""
    output = CodexSession(sandbox, Task("check"), lambda: account, confined=False).ask("debug", "models").stdout
    try:
        listing: Any = parse_json(output)
        return sorted(listing["models"], key=lambda entry: (entry["visibility"] != "list", entry["priority"]))
    except (ValueError, LookupError, TypeError):
        return []


def _entry(catalogue: list[CatalogueEntry], model: str | None) -> CatalogueEntry:
    """Codex takes `vendor/name-suffix` for the model with the longest such name."""
    if not model:
        return next(iter(catalogue), {})
    names = model, model.partition("/")[2]
    fitting = [entry for entry in catalogue if any(name.startswith(entry["slug"]) for name in names)]
    return max(fitting, key=lambda entry: len(entry["slug"]), default={})
