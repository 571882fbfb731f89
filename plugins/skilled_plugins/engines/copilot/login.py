"""How Copilot reaches a model: through GitHub, or through a provider of the user's own."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from skilled.contract.evidence import FaultError
from skilled.plugin import Model
from skilled.plugin.credentials import Access, access, header_secrets
from skilled_plugins.engines.agent_cli.account import Account, configured, keychain, output_of, read_settings
from skilled_plugins.engines.agent_cli.preferences import Preferences, matching
from skilled_plugins.engines.json_text import parse_commented_json

GITHUB = "github"
TOKEN = "COPILOT_GITHUB_TOKEN"
"""The CLI would also take GH_TOKEN and GITHUB_TOKEN, which in a CI job are meant for other work."""
_ADDRESS, _KEY, _TYPE = "COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_TYPE"
_KEY_COMMAND, _HEADERS = f"{_KEY}_COMMAND", "COPILOT_PROVIDER_HEADERS"
_MODEL_ID = "COPILOT_PROVIDER_MODEL_ID"
_FOR_ONE_MODEL = (_MODEL_ID, "COPILOT_PROVIDER_WIRE_MODEL")
_HOW_IT_ASKS = r"COPILOT_PROVIDER_(TYPE|WIRE_API|TRANSPORT|AZURE_API_VERSION|MODEL_ID|MAX_\w+_TOKENS)"
_VENDORS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_SETTINGS = ("effortLevel", "contextTier", "autoTier", "toolSearch", "contextManagementTools", "builtInAgents")
_VARIABLES = ("COPILOT_AUTO_TIER", "COPILOT_OFFLINE", "COPILOT_TASK_WAIT_TIMEOUT_SECONDS", "SKILL_CHAR_BUDGET")


def find_account(model: Model) -> Account:
    given, settings = _given(model), _own("settings.json")
    preferences = Preferences(matching(_set_variables(), *_VARIABLES), matching(settings, *_SETTINGS))
    if given.provider != GITHUB:
        kind = given.provider if given.provider in ("anthropic", "azure") else "openai"
        env = {_ADDRESS: str(given.base_url), _KEY: str(given.api_key), _TYPE: kind}
        if given.base_url == _VENDORS["openai"]:
            env["COPILOT_PROVIDER_WIRE_API"] = "responses"  # OpenAI's newer models need it.
        return _with_provider(str(given.provider), given.model, env, preferences)
    name = given.model or os.environ.get("COPILOT_MODEL") or None
    preferences = replace(preferences, settings=matching(settings, *_SETTINGS, "subagents"))
    if given.base_url:
        env = _provider_variables(given)
        return _with_provider("custom", name or env.get(_MODEL_ID) or settings.get("model"), env, preferences)
    if not name and settings.get("modelProviderId"):
        message = "Copilot's settings choose a provider by modelProviderId, which a trial does not get"
        raise FaultError("setup", f"{message}. Set {_ADDRESS}, or name one of GitHub's models with --model")
    env = _login()
    return Account(GITHUB, name or settings.get("model"), env, has_credential=TOKEN in env, preferences=preferences)


def find_address(model: Model) -> str | None:
    """The provider's address. None for GitHub."""
    return _given(model).base_url


def github_addresses() -> list[str]:
    """Of GitHub's API, which serves every repository, only the account and its organisation's policies."""
    host, plans = _host(), ("", "individual.", "business.", "enterprise.")
    models = [f"api.{plan}githubcopilot.com" for plan in plans] if host == "github.com" else [f"copilot-api.{host}"]
    paths = ("copilot_internal/", "copilot/mcp_registry")
    return [*(f"https://{name}" for name in models), *(f"https://api.{host}/{path}*" for path in paths)]


def api_in_plain_http() -> dict[str, str]:
    """Variables for a limited network, whose proxy has to see the paths. It is the proxy that adds TLS."""
    return {"COPILOT_DEBUG_GITHUB_API_URL": f"http://api.{_host()}"}


def _given(model: Model) -> Access:
    """The model, key and address. Unless the suite names a provider, those in the CLI's own variables count."""
    found = access(model, GITHUB)
    if found.provider == GITHUB:
        # GITHUB_BASE_URL and GITHUB_API_KEY are other programs' names for GitHub's own API.
        own = os.environ.get(_ADDRESS) if "github" not in (model.provider, (model.name or "").split("/")[0]) else None
        return Access(GITHUB, None if found.model == "auto" else found.model, model.base_url or own or None, None)
    if found.api_key and not found.base_url:
        model = model.model_copy(update={"base_url": _VENDORS.get(str(found.provider))})
    if not (found := configured(model, GITHUB)).api_key:
        variable = f"{found.provider}_API_KEY".upper().replace("-", "_")
        raise FaultError("setup", f"the provider '{found.provider}' needs a key: set {variable}")
    return found


def _provider_variables(given: Access) -> dict[str, str]:
    env = matching(_set_variables(), r"COPILOT_PROVIDER_\w+") | {_ADDRESS: str(given.base_url)}
    if given.model not in (None, os.environ.get("COPILOT_MODEL"), *map(env.get, _FOR_ONE_MODEL)):
        # They would overrule the suite's model, and every model of a matrix would be the same one.
        env = {name: value for name, value in env.items() if name not in _FOR_ONE_MODEL}
    if command := env.pop(_KEY_COMMAND, None):
        env[_KEY] = output_of(["sh", "-c", command], _KEY_COMMAND)
    return env


def _with_provider(provider: str, model: str | None, env: Mapping[str, str], preferences: Preferences) -> Account:
    headers = (line.partition(":") for line in re.split(r"\n|\\n", env.get(_HEADERS, "")))
    how = matching(env, _HOW_IT_ASKS)
    return Account(
        provider,
        model,
        {name: value for name, value in env.items() if name not in how},
        hidden=header_secrets({name: value.strip() for name, _, value in headers}),
        endpoint=env[_ADDRESS],
        protocol="anthropic" if env.get(_TYPE) == "anthropic" else "openai",
        preferences=replace(preferences, variables={**preferences.variables, **how}),
    )


def _login() -> dict[str, str]:
    """Its token does not expire, so there is nothing to renew."""
    host, token = _host(), os.environ.get(TOKEN, "").strip()
    state = {} if token else _own("config.json")
    user = state.get("lastLoggedInUser") or {}
    if user.get("host") == f"https://{host}":
        name = f"{user['host']}:{user.get('login')}"
        token = state.get("authTokens", {}).get(name, {}).get("token") or state.get("copilotTokens", {}).get(name)
        token = token or keychain("copilot-cli", "-a", name) or _from_secret_service(name)
    return ({TOKEN: token} if token else {}) | ({} if host == "github.com" else {"COPILOT_GH_HOST": host})


def _from_secret_service(name: str) -> str:
    if not shutil.which("secret-tool"):
        return ""
    look_up = 'for key in username account; do secret-tool lookup service copilot-cli $key "$1" && break; done; true'
    return output_of(["sh", "-c", look_up, "sh", name], "`secret-tool`")


def _host() -> str:
    """That of the variables, or else of the login. A token in a variable is for github.com unless they say so."""
    host = os.environ.get("COPILOT_GH_HOST") or os.environ.get("GH_HOST")
    if not (host or os.environ.get(TOKEN)):
        host = (_own("config.json").get("lastLoggedInUser") or {}).get("host")
    return (host or "github.com").removeprefix("https://").rstrip("/")


def _set_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if value}


def _own(name: str) -> dict[str, Any]:
    folder = Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot")
    return read_settings(folder / name, parse_commented_json)
