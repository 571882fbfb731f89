"""Finding the address, key and model of a Qwen Code trial. A key goes only to the address that it was set up for."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skilled.contract.evidence import FaultError
from skilled.plugin import Model
from skilled.plugin.credentials import access, header_secrets
from skilled_plugins.engines.agent_cli.account import Account, configured, read_settings
from skilled_plugins.engines.agent_cli.named_files import with_named_files
from skilled_plugins.engines.agent_cli.preferences import matching
from skilled_plugins.engines.agent_cli.user_files import read_env_file
from skilled_plugins.engines.json_text import parse_commented_json
from skilled_plugins.engines.qwen_code import settings

DEFAULT_MODEL = "qwen3.7-max"
"""The CLI's own. A provider's entry in its settings cannot leave the model out."""
_ADDRESSES = {
    "dashscope": "https://dashscope.aliyuncs.com/compatible-mode/v1",
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
}
_VENDORS = {"openai": "openai", "openai-responses": "openai", "anthropic": "anthropic", "gemini": "gemini"}
"""By the CLI's kinds of authentication that need no more than a key."""
_WIRES = {"responses": "openai-responses", "chat-completions": "openai"}
_CERTIFICATES = "NODE_EXTRA_CA_CERTS"
_REFERENCE = re.compile(r"\$(\w+)|\$\{(\w+)\}")


@dataclass(frozen=True)
class _Route:
    """A way to a model. `entry` is the rest of what the user's settings say about that model."""

    provider: str
    auth_type: str
    address: str | None
    key: str | None = field(repr=False)
    model: str | None
    entry: Mapping[str, Any] = field(default_factory=dict, repr=False)


class _User:
    """The user's own set-up of Qwen Code."""

    def __init__(self) -> None:
        folder = Path(os.environ.get("QWEN_HOME") or Path.home() / ".qwen").expanduser()
        written = read_settings(folder / "settings.json", parse_commented_json)
        files = [read_env_file(path) for path in (folder / ".env", Path.home() / ".env")]
        self._sources: list[Mapping[str, str]] = [os.environ, *files, written.get("env") or {}]
        self.variables = {name: value for source in reversed(self._sources) for name, value in source.items() if value}
        self.settings: dict[str, Any] = self._filled(written)
        self._auth = self.settings.get("security", {}).get("auth", {})
        self._chosen = self.settings.get("model", {})
        self.auth_type: str = self._auth.get("selectedType") or self._type_of("openai")

    def route(self, model: str | None) -> _Route | None:
        """The one that their CLI would take, if it has a key that can be lent."""
        if not (vendor := _VENDORS.get(self.auth_type)):
            return None
        model = model or self._chosen.get("name") or self._model_variable(vendor)
        if entry := self._entry(model):
            key = self.variables.get(entry["envKey"]) if entry.get("envKey") else self._pair(vendor)[0]
            address = entry.get("baseUrl") or self._pair(vendor)[1]
        else:
            (key, address), entry = self._pair(vendor), self._generation()
        # Without an address the CLI calls DashScope, which a key in OPENAI_API_KEY may not be meant for.
        if not address and vendor == "openai" and key != self.variables.get("OPENAI_API_KEY"):
            address = _ADDRESSES["dashscope"]
        address = address or (None if vendor == "openai" else _ADDRESSES[vendor])
        auth_type = _WIRES.get(entry.get("wireApi", ""), self.auth_type)
        return _Route(vendor, auth_type, address, key, model, entry) if key and address else None

    def route_to(self, provider: str, key: str | None, address: str | None, model: str | None) -> _Route:
        """One that the suite or skilled's variables name. Their choices hold if their CLI goes the same way."""
        if provider in _ADDRESSES and not (key and address):
            own_key, own_address = self._pair(provider)
            key, address = key or own_key, address or own_address
        own = self.route(model)
        if own and (own.address == address if address else own.key == key and provider == "dashscope"):
            return _Route(provider, own.auth_type, own.address, key, own.model, own.entry)
        vendor = provider if provider in _VENDORS else "openai"
        model = model or (self._model_variable(vendor) if provider == vendor else None)
        return _Route(provider, self._type_of(provider), address or _ADDRESSES.get(provider), key, model)

    def _type_of(self, provider: str) -> str:
        if provider == "openai" and self.variables.get("OPENAI_WIRE_API", "").strip().lower() == "responses":
            return "openai-responses"
        return provider if provider in _VENDORS else "openai"

    def _model_variable(self, vendor: str) -> str | None:
        other = self.variables.get("QWEN_MODEL") if vendor == "openai" else None
        return self.variables.get(f"{vendor.upper()}_MODEL") or other

    def _pair(self, vendor: str) -> tuple[str | None, str | None]:
        """A key and an address. Two that were written in one place belong together."""
        names = f"{vendor.upper()}_API_KEY", f"{vendor.upper()}_BASE_URL"
        pairs = [(source.get(names[0]), source.get(names[1])) for source in self._sources]
        if _VENDORS.get(self.auth_type) == vendor:
            pairs.append((self._auth.get("apiKey"), self._auth.get("baseUrl")))
        key, address = (next(filter(None, column), None) for column in zip(*pairs, strict=True))
        return next(filter(all, pairs), (key, address))

    def _entry(self, model: str | None) -> dict[str, Any]:
        """The same model may be listed at several addresses, and then the settings name the one that was picked."""
        protocols = self.settings.get("providerProtocol", {})
        listed = (
            entry
            for name, entries in self.settings.get("modelProviders", {}).items()
            if _VENDORS.get(protocols.get(name, name)) == _VENDORS[self.auth_type]
            for entry in entries
        )
        entries = [entry for entry in listed if entry["id"] == (model or entry["id"])]
        return min(entries, key=lambda entry: entry.get("baseUrl") != self._chosen.get("baseUrl"), default={})

    def _generation(self) -> dict[str, Any]:
        return {"generationConfig": self._chosen.get("generationConfig", {})}

    def _filled(self, value: Any) -> Any:
        """The CLI replaces `$NAME` and `${NAME}` throughout its settings."""
        if isinstance(value, dict):
            return {key: self._filled(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._filled, value))
        if isinstance(value, str):
            return _REFERENCE.sub(lambda found: self.variables.get(found[1] or found[2], found[0]), value)
        return value


def find_account(model: Model) -> Account:
    user = _User()
    route = _choose(model, user)
    entry = {key: value for key, value in route.entry.items() if key not in ("id", "envKey", "baseUrl")}
    generation = dict(entry.pop("generationConfig", None) or {})
    headers = generation.pop("customHeaders", None) or {}
    name = route.model or route.entry.get("id")
    preferences = settings.preferences(user.variables, user.settings, entry | {"generationConfig": generation})
    if not (route.key and route.address):
        return Account(route.provider, name, has_credential=False, preferences=preferences)
    if not name and route.provider != "dashscope" and route.address == _ADDRESSES.get(route.provider):
        raise FaultError("setup", f"Qwen Code has no default model for '{route.provider}'. Name one with --model")
    certificates = matching(user.variables, _CERTIFICATES)
    account = Account(
        route.provider,
        name or DEFAULT_MODEL,
        {settings.KEY_VARIABLE: route.key, **certificates},
        settings={"auth_type": route.auth_type, "headers": headers},
        hidden=header_secrets(headers),
        endpoint=route.address,
        protocol=_VENDORS[route.auth_type],
        preferences=preferences,
    )
    return with_named_files(account, certificates)


def _choose(model: Model, user: _User) -> _Route:
    named = access(model).provider
    given = configured(model, named if named and named in _ADDRESSES else "openai")
    if named or model.base_url or (given.api_key and given.base_url):
        return user.route_to(str(given.provider), given.api_key, given.base_url, given.model)
    dashscope = configured(model, "dashscope")
    return user.route(given.model) or user.route_to("dashscope", dashscope.api_key, dashscope.base_url, given.model)
