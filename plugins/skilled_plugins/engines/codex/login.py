"""The part of the user's Codex set-up that says how to reach the model and how it works."""

import base64
import hashlib
import json
import math
import os
import tomllib
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from skilled.contract.evidence import FaultError
from skilled.contract.tree import File, Tree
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
from skilled_plugins.engines.agent_cli.aws import aws_region, aws_sign_in_addresses, aws_variables
from skilled_plugins.engines.agent_cli.preferences import matching
from skilled_plugins.engines.agent_cli.turn import MAX_RETRIES
from skilled_plugins.engines.codex.preferences import find_preferences

KEY = "SKILLED_MODEL_API_KEY"
_BUILT_IN = ("openai", "ollama", "lmstudio", "amazon-bedrock")
_LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}
_ADDRESSES = ("chatgpt_base_url", "openai_base_url")
# Retries of a stream are announced, and retries of a request are not.
_RETRIES = {"request_max_retries": 0, "stream_max_retries": MAX_RETRIES + 1}


def find_account(model: Model) -> Account:
    given, config, name = _choose(model)
    providers, usual = config.get("model_providers", {}), config.get("model_provider", "openai")
    complete = given.api_key and given.base_url
    same_provider = name == usual or providers.get(usual, {}).get("base_url", "") == given.base_url
    given = replace(given, model=given.model or (config.get("model") if same_provider else None))
    if complete:
        account = _provider(given, name, {"name": name, "base_url": given.base_url, "env_key": KEY}, given.api_key)
    else:
        account = _built_in(given, name, providers) if name in _BUILT_IN else _own(given, name, providers)
        account = replace(account, settings=matching(config, *_ADDRESSES) | dict(account.settings))
    return replace(account, preferences=find_preferences(config, _folder(), same_provider))


def find_address(model: Model) -> str | None:
    """The model's server, unless it is the vendor's or a cloud's. Unlike `find_account`, this runs no program."""
    try:
        given, config, name = _choose(model)
        own = (
            config.get("openai_base_url")
            if name == "openai"
            else config.get("model_providers", {}).get(name, {}).get("base_url")
        )
    except (AttributeError, TypeError):
        return None  # The check before the run says what is wrong with the settings.
    if given.base_url and (given.api_key or name == "openai"):
        return given.base_url
    return "http://localhost" if name in ("ollama", "lmstudio") else own and str(own)


def model_addresses(account: Account) -> list[str]:
    """The servers that Codex calls for its model, which a network policy must allow."""
    env, provider = account.env, account.settings.get("model_provider")
    if provider == "amazon-bedrock":
        return [f"https://bedrock-mantle.{aws_region(env)}.api.aws", *aws_sign_in_addresses(env)]
    if provider in _LOCAL_PORTS:
        return [
            env.get("CODEX_OSS_BASE_URL") or f"http://localhost:{env.get('CODEX_OSS_PORT', _LOCAL_PORTS[provider])}"
        ]
    own = account.endpoint or account.settings.get("openai_base_url")
    if account.files or "CODEX_ACCESS_TOKEN" in env:  # A ChatGPT login, whose plan is looked up there in any case.
        return [*filter(None, [own]), account.settings.get("chatgpt_base_url", "https://chatgpt.com")]
    return [own or "https://api.openai.com"]


def _choose(model: Model) -> tuple[Access, dict[str, Any], str]:
    """What the suite and the variables say, the user's settings, and the provider that follows from both."""
    given = configured(model, "openai")
    if given.provider == "openai":
        given = replace(given, api_key=given.api_key or os.environ.get("CODEX_API_KEY") or None)
    config = read_settings(_folder() / "config.toml", tomllib.loads)
    config |= config.get("profiles", {}).get(config.get("profile"), {})
    providers, usual = config.get("model_providers", {}), config.get("model_provider", "openai")
    # A key together with its address is complete: the user's own provider must not redirect it.
    complete = given.api_key and given.base_url
    named = (model.provider or given.provider != "openai") and given.provider in (*providers, *_BUILT_IN)
    return given, config, str(given.provider if complete or named else usual)


def _folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def _built_in(given: Access, name: str, providers: dict[str, Any]) -> Account:
    if name == "openai":
        settings = {"openai_base_url": given.base_url} if given.base_url else {}
        billed = matching(os.environ, "OPENAI_(ORGANIZATION|PROJECT)")
        return _signed_in(Account(name, given.model, billed, settings=settings, endpoint=given.base_url), given)
    aws = providers.get(name, {}).get("aws", {})
    chosen = {f"AWS_{key.upper()}": aws[key] for key in ("profile", "region") if key in aws}
    env = aws_variables(os.environ | chosen) if name == "amazon-bedrock" else matching(os.environ, r"CODEX_OSS_\w+")
    return Account(name, given.model, env, settings={"model_provider": name})


def _own(given: Access, name: str, providers: dict[str, Any]) -> Account:
    """A provider that the user defined in config.toml."""
    if name not in providers:
        raise FaultError("setup", f"{_folder() / 'config.toml'} does not define its model_provider '{name}'")
    entry = dict(providers[name])
    key = entry.pop("experimental_bearer_token", None)
    if auth := entry.pop("auth", None):
        key = output_of([auth["command"], *auth.get("args", ())], f"the auth command of the provider '{name}'")
    if (variable := entry.get("env_key")) and not (key := os.environ.get(variable)):
        raise FaultError("setup", f"Codex's provider '{name}' needs the variable {variable}, which is not set")
    account = _provider(given, name, entry | ({"env_key": KEY} if key else {}), key)
    return _signed_in(account, given) if entry.get("requires_openai_auth") and not key else account


def _provider(given: Access, name: str, entry: dict[str, Any], key: str | None) -> Account:
    variables = entry.get("env_http_headers", {}).values()
    headers = {variable: os.environ[variable] for variable in variables if variable in os.environ}
    return Account(
        name,
        given.model,
        env=headers | ({KEY: key} if key else {}),
        settings={"model_provider": "skilled", "model_providers": {"skilled": entry | _RETRIES}},
        hidden=header_secrets(headers | entry.get("http_headers", {}) | entry.get("query_params", {})),
        endpoint=entry.get("base_url"),
    )


def _signed_in(account: Account, given: Access) -> Account:
    if token := None if given.api_key else os.environ.get("CODEX_ACCESS_TOKEN"):
        return replace(account, env={**account.env, "CODEX_ACCESS_TOKEN": token})
    login: Login = {"OPENAI_API_KEY": given.api_key}
    if not given.api_key:
        login = unexpired(_stored_login, _expiry, ["codex", "debug", "models"], "Run `codex login`.")
    if not (tokens := login.get("tokens")) or login.get("auth_mode") == "apikey":
        env = {"CODEX_API_KEY": key} if (key := login.get("OPENAI_API_KEY")) else {}
        return replace(account, env={**account.env, **env}, has_credential=bool(env))
    # A refresh token works once, so using a copy would log the user out.
    copy = {"tokens": tokens | {"refresh_token": ""}, "last_refresh": f"{datetime.now(UTC):%Y-%m-%dT00:00:00Z}"}
    hidden = {f"Codex {name}": value for name, value in tokens.items() if name.endswith("_token") and value}
    files = Tree({".codex/auth.json": File(json.dumps(copy).encode())})
    return replace(account, files=files, hidden={**account.hidden, **hidden})


def _stored_login() -> Login:
    if stored := read_settings(_folder() / "auth.json"):
        return stored
    digest = hashlib.sha256(os.fsencode(_folder().resolve())).hexdigest()[:16]
    item = keychain("Codex Auth", "-a", f"cli|{digest}")
    return dict(json.loads(item)) if item.startswith("{") else {}


def _expiry(login: Login) -> float:
    try:
        claims = login["tokens"]["access_token"].split(".")[1]
        return float(json.loads(base64.urlsafe_b64decode(f"{claims}=="))["exp"])
    except (LookupError, TypeError, ValueError):
        return math.inf
