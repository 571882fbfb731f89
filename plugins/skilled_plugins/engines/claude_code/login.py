"""The part of the user's Claude Code set-up that says how to reach the model and how it works."""

import hashlib
import json
import math
import os
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from skilled.plugin import Model
from skilled.plugin.credentials import Access, header_secrets
from skilled_plugins.engines.agent_cli.account import (
    Account,
    Login,
    configured,
    keychain,
    output_of,
    read_settings,
    unexpired,
)
from skilled_plugins.engines.agent_cli.named_files import with_named_files
from skilled_plugins.engines.claude_code import cloud, preferences

_CONNECTION = re.compile(
    r"ANTHROPIC_(?!LOG$|CONFIG_DIR$|ADMIN_|BETAS$|\w*MODEL)\w+|API_TIMEOUT_MS"
    r"|CLAUDE_CODE_(OAUTH_TOKEN|CLIENT_(CERT|KEY)\w*|CERT_STORE)"
)
_PLAN = {"CLAUDE_CODE_SUBSCRIPTION_TYPE": "subscriptionType", "CLAUDE_CODE_RATE_LIMIT_TIER": "rateLimitTier"}
"""A token does not say which plan it is on, and the plan decides the default model."""
_NETWORK = re.compile(r"(?i)(https?|all|no)_proxy|NODE_EXTRA_CA_CERTS")
_CREDENTIALS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_FILES = (
    *("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY", "NODE_EXTRA_CA_CERTS"),
    *("ANTHROPIC_IDENTITY_TOKEN_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CA_BUNDLE"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_CLIENT_CERTIFICATE_PATH"),
)


def find_account(model: Model) -> Account:
    given = configured(model, "anthropic")
    settings = read_settings(_folder() / "settings.json")
    own = {name: str(value) for name, value in dict(settings.get("env") or {}).items()}
    shell = {name: value for name, value in os.environ.items() if value}
    chosen = preferences.general(shell | own, settings)
    if given.api_key and given.provider != "anthropic":
        return replace(_other_provider(given), preferences=chosen)
    # A key together with its address is complete: the user's gateway or cloud must not redirect it.
    complete = bool(given.api_key and given.base_url)
    account = _connection(given, {} if complete else own, shell, settings, complete)
    if complete and (cloud.chosen(own | shell) or own.get("ANTHROPIC_BASE_URL", given.base_url) != given.base_url):
        own, settings = {}, {}  # Their models are another provider's.
    chosen = preferences.with_provider(chosen, shell | own | dict(account.env), settings, _state())
    name = given.model or chosen.variables.get("ANTHROPIC_MODEL") or settings.get("model")
    env = {variable: value for variable, value in account.env.items() if variable not in chosen.variables}
    return with_named_files(replace(account, model=name, env=env, preferences=chosen, suite_model=given.model), _FILES)


def find_address(model: Model) -> str | None:
    """The model's server, unless it is the vendor's or a cloud's. Unlike `find_account`, this runs no program."""
    own = read_settings(_folder() / "settings.json").get("env")
    usual = os.environ.get("ANTHROPIC_BASE_URL") or (own.get("ANTHROPIC_BASE_URL") if isinstance(own, dict) else None)
    return configured(model, "anthropic").base_url or (str(usual) if usual else None)


def _connection(
    given: Access, own: dict[str, str], shell: dict[str, str], settings: dict[str, Any], complete: bool
) -> Account:
    """`own` are the variables in the user's settings."""
    everything = own | shell
    env = {name: value for name, value in everything.items() if value and _CONNECTION.fullmatch(name)}
    env |= {name: everything[name] for name in own if _NETWORK.fullmatch(name)}
    env |= {"ANTHROPIC_BASE_URL": given.base_url} if given.base_url else {}
    provider = None if complete else cloud.chosen(everything)
    if provider:
        env = {name: value for name, value in env.items() if name not in _CREDENTIALS}
        env |= cloud.variables(provider, everything, settings)
    else:
        env |= _credential(given, env, settings)
    return Account(
        provider or "anthropic",
        given.model,
        env,
        hidden=_header_values(env),
        endpoint=env.get("ANTHROPIC_BASE_URL"),
        has_credential=bool(provider or env.keys() & {*_CREDENTIALS, "ANTHROPIC_FEDERATION_RULE_ID"}),
    )


def _other_provider(given: Access) -> Account:
    """Gateways want the key in one header or the other, and know only their own models."""
    env = {"ANTHROPIC_BASE_URL": given.base_url or ""} | _both_headers(given.api_key or "")
    if given.model:
        env |= {f"ANTHROPIC_DEFAULT_{size}_MODEL": given.model for size in ("HAIKU", "SONNET", "OPUS")}
    return Account(given.provider or "", given.model, env, suite_model=given.model, endpoint=given.base_url)


def _both_headers(key: str) -> dict[str, str]:
    return {"ANTHROPIC_API_KEY": key, "ANTHROPIC_AUTH_TOKEN": key}


def _credential(given: Access, env: dict[str, str], settings: dict[str, Any]) -> dict[str, str]:
    if given.api_key:
        return {"ANTHROPIC_API_KEY": given.api_key}
    if env.keys() & _CREDENTIALS:
        return {}
    if helper := settings.get("apiKeyHelper"):
        return _both_headers(output_of(["sh", "-c", helper], "Claude Code's apiKeyHelper"))
    return _login()


def _folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _state() -> dict[str, Any]:
    """It may run to megabytes, so it is read again only when it has changed."""
    path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
    return _read_state(path, os.stat(path).st_mtime_ns) if os.path.exists(path) else {}


@lru_cache(maxsize=1)
def _read_state(path: Path, changed: int) -> dict[str, Any]:
    return read_settings(path)


def _login() -> dict[str, str]:
    """Only the access token: a refresh token works once, so using a copy would log the user out."""
    custom = os.environ.get("CLAUDE_CONFIG_DIR")
    suffix = f"-{hashlib.sha256(os.fsencode(custom)).hexdigest()[:8]}" if custom else ""
    login = unexpired(
        lambda: _stored_login(suffix),
        lambda login: (login.get("expiresAt") or math.inf) / 1000,
        ["claude", "auth", "status"],
        "Run `claude auth login`, or set ANTHROPIC_API_KEY.",
    )
    if token := login.get("accessToken"):
        return {"CLAUDE_CODE_OAUTH_TOKEN": token} | {name: login[key] for name, key in _PLAN.items() if login.get(key)}
    key = _state().get("primaryApiKey") or keychain(f"Claude Code{suffix}")
    return {"ANTHROPIC_API_KEY": key} if key else {}


def _stored_login(suffix: str) -> Login:
    item = keychain(f"Claude Code-credentials{suffix}")
    stored = json.loads(item) if item.startswith("{") else read_settings(_folder() / ".credentials.json")
    return stored.get("claudeAiOauth") or {}


def _header_values(env: dict[str, str]) -> dict[str, str]:
    headers = (line.partition(":") for line in env.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines())
    return header_secrets({name: value for name, _, value in headers})
