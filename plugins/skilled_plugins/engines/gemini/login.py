"""The part of the user's Gemini CLI set-up that says how to reach the model."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from skilled.contract.evidence import FaultError
from skilled.plugin import Model
from skilled.plugin.credentials import header_secrets
from skilled_plugins.engines.agent_cli.account import Account, Login, configured, read_settings, unexpired
from skilled_plugins.engines.agent_cli.named_files import google_credentials, with_named_files
from skilled_plugins.engines.agent_cli.preferences import matching
from skilled_plugins.engines.agent_cli.user_files import read_env_file
from skilled_plugins.engines.agent_cli.vertex import vertex_address
from skilled_plugins.engines.gemini.preferences import find_preferences, setting
from skilled_plugins.engines.json_text import parse_commented_json

KEY, VERTEX, LOGIN, MACHINE = "gemini-api-key", "vertex-ai", "oauth-personal", "compute-default-credentials"
"""The CLI's names for its ways of signing in."""
_ADDRESS, _HEADERS, _TOKEN = "GOOGLE_GEMINI_BASE_URL", "GEMINI_CLI_CUSTOM_HEADERS", "GOOGLE_CLOUD_ACCESS_TOKEN"
_ADC = "GOOGLE_APPLICATION_CREDENTIALS"
_PROJECT = "GOOGLE_CLOUD_(QUOTA_)?PROJECT(_ID)?"
_VARIABLES = {
    KEY: f"GEMINI_API_KEY(_AUTH_MECHANISM)?|{_ADDRESS}|GOOGLE_GENAI_API_VERSION",
    VERTEX: f"GOOGLE_(API_KEY|CLOUD_LOCATION|VERTEX_BASE_URL|GENAI_API_VERSION)|{_PROJECT}|{_ADC}",
    LOGIN: rf"CODE_ASSIST_\w+|{_PROJECT}|{_TOKEN}",
    MACHINE: rf"CODE_ASSIST_\w+|{_PROJECT}",
}
_SWITCHES = {"GOOGLE_GENAI_USE_GCA": LOGIN, "GOOGLE_GENAI_USE_VERTEXAI": VERTEX, "GEMINI_CLI_USE_COMPUTE_ADC": MACHINE}
_PROVIDERS = {KEY: "gemini", VERTEX: "vertex", LOGIN: "google", MACHINE: "google"}
_NEXT_HEADER = re.compile(r",(?=\s*[\w.-]+\s*:)")


def find_account(model: Model) -> Account:
    account = find_connection(model)
    if account.settings["selectedType"] == LOGIN:
        # The CLI takes a bare token only with the switch beside it.
        token = account.env.get(_TOKEN) or _login().get("access_token", "")
        env = {**account.env, "GOOGLE_GENAI_USE_GCA": "true", _TOKEN: token}
        account = replace(account, env=env, has_credential=bool(token))
    return with_named_files(account, [_ADC, "NODE_EXTRA_CA_CERTS"])


def find_connection(model: Model) -> Account:
    """The account without its login, which may have to be renewed. Its `settings` are the CLI's `security.auth`."""
    given, settings = configured(model, "gemini"), read_settings(_folder() / "settings.json", parse_commented_json)
    shell = {name: value for name, value in os.environ.items() if value}
    # The CLI adds the version to the address.
    named = {"GEMINI_API_KEY": given.api_key, _ADDRESS: (given.base_url or "").rstrip("/").removesuffix("/v1beta")}
    chosen = {name: value for name, value in named.items() if value}
    if given.provider != "gemini":
        if not chosen:
            raise FaultError("setup", f"the provider '{given.provider}' needs a key and an address")
        preferences = find_preferences(settings, same_provider=False)
        account = _account(KEY, chosen)
        return replace(account, provider=str(given.provider), model=given.model, preferences=preferences)
    own = _own_variables()
    everything = own | shell | chosen
    # A key together with its address is complete: the user's login or cloud must not redirect it.
    is_complete = given.api_key and (given.base_url or _ADDRESS in shell)
    way = KEY if is_complete else _way(settings, everything)
    env = matching(shell | chosen if is_complete else everything, _VARIABLES[way], _HEADERS)
    env |= matching(own, "(?i:(https?|all|no)_proxy)|NODE_EXTRA_CA_CERTS")
    if way == VERTEX and "GOOGLE_API_KEY" not in env:
        env = google_credentials(everything) | env
    name = given.model or everything.get("GEMINI_MODEL") or setting(settings, "model.name")
    preferences = find_preferences(settings, same_provider=True)
    return replace(_account(way, env), model=name, suite_model=given.model, preferences=preferences)


def model_addresses(account: Account) -> list[str]:
    way, location = account.settings["selectedType"], account.env.get("GOOGLE_CLOUD_LOCATION", "global")
    if way == KEY:
        return [account.endpoint or "https://generativelanguage.googleapis.com"]
    if way != VERTEX:  # The CLI does without www.googleapis.com, which serves Cloud Storage and Drive too.
        return [account.endpoint or "https://cloudcode-pa.googleapis.com"]
    models = [account.endpoint] if account.endpoint else [vertex_address(location), vertex_address("global")]
    tokens = [] if "GOOGLE_API_KEY" in account.env else ["oauth2", "www", "sts", "iamcredentials"]
    return list(dict.fromkeys([*models, *(f"https://{name}.googleapis.com" for name in tokens)]))


def _way(settings: Mapping[str, Any], variables: Mapping[str, str]) -> str:
    """How the user's own CLI signs in."""
    switched = next((way for name, way in _SWITCHES.items() if variables.get(name) == "true"), KEY)
    way = setting(settings, "security.auth.selectedType") or switched
    return way if way in _VARIABLES else KEY


def _account(way: str, env: Mapping[str, str]) -> Account:
    headers = (entry.partition(":") for entry in _NEXT_HEADER.split(env.get(_HEADERS, "")))
    return Account(
        _PROVIDERS[way],
        None,
        env,
        settings={"selectedType": way},
        hidden=header_secrets({name.strip(): value for name, _, value in headers}),
        endpoint=env.get(_ADDRESS) or env.get("GOOGLE_VERTEX_BASE_URL") or env.get("CODE_ASSIST_ENDPOINT"),
        has_credential=way != KEY or "GEMINI_API_KEY" in env,
    )


def _folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


def _own_variables() -> dict[str, str]:
    """The CLI reads the first of these files. A project's own is left alone, since it could redirect the key."""
    paths = _folder() / ".env", _folder().parent / ".env"
    return next((read_env_file(path) for path in paths if os.path.isfile(path)), {})


def _login() -> Login:
    def read() -> Login:
        return read_settings(_folder() / "oauth_creds.json")

    def expiry(login: Login) -> float:
        return float(login.get("expiry_date", "inf")) / 1000

    # It signs in before it lists anything. Without the variable, a login that is no longer valid would open a browser.
    renew = ["gemini", "--list-extensions"]
    return unexpired(read, expiry, renew, "Run `gemini` and sign in again.", variables=["NO_BROWSER=true"])
