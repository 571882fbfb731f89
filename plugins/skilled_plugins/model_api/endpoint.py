"""Where a model is asked, and with which key."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self
from urllib.parse import urlsplit

from skilled.errors import SkilledError
from skilled.plugin import Model
from skilled.plugin.credentials import access, provider_variable, secrets_handed_in

ApiProtocol = Literal["anthropic", "openai"]
VENDORS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
"""The address of the provider after which each protocol is named."""


@dataclass(frozen=True)
class Endpoint:
    """A model, its server, and the key that was meant for that server."""

    protocol: ApiProtocol
    provider: str | None
    model: str | None
    base_url: str | None = field(repr=False)
    key: str | None = field(repr=False)
    secrets: Mapping[str, str] = field(repr=False)
    withholds_key: bool = False
    """The provider has a key, but for another server."""

    @classmethod
    def of(cls, model: Model, protocol: ApiProtocol) -> Self:
        """A key goes only to the address that is set beside it, or else to its vendor's. A suite cannot redirect it."""
        if not model.provider:
            secrets = secrets_handed_in({"base_url": model.base_url or ""})
            return cls(protocol, None, model.name, model.base_url, None, secrets)
        own = access(Model(provider=model.provider, name=model.name))
        if own.provider == "anthropic" and own.base_url and not own.api_key:
            own = replace(own, api_key=os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip() or None)
        own_url = own.base_url or (VENDORS[protocol] if own.provider == protocol else None)
        url = model.base_url or own_url
        key = own.api_key if _origin(url) == _origin(own_url) else None
        secrets = replace(own, base_url=url).secrets()
        return cls(protocol, own.provider, own.model, url, key, secrets, withholds_key=key != own.api_key)

    @property
    def origin(self) -> str:
        """The scheme, host and port. The rest of an address may hold a credential."""
        return _origin(self.base_url)

    @property
    def is_vendors(self) -> bool:
        """Whether the server is Anthropic's or OpenAI's own."""
        return self.origin == _origin(VENDORS[self.protocol])

    @property
    def why_no_key(self) -> str:
        """What to set, for a server that turns out to need a key."""
        if not self.provider:
            return "No key is sent, since the model names no provider"
        if self.withholds_key:
            return f"{self._key_variable} is not sent to {self.origin}. If it should be, set {self._url_variable}"
        return f"No key is sent, since {self._key_variable} is not set"

    def require_usable(self, who: str) -> None:
        """Raise `SkilledError` if a call cannot work. `who` is the caller, as the message names it."""
        if not self.base_url:
            raise SkilledError(f"{who} has no address for the provider '{self.provider}'. Set {self._url_variable}.")
        if not self.origin:
            raise SkilledError(f"{who} needs a base URL that starts with http:// or https:// and names a host")
        if self.is_vendors and not self.key:
            fix = f"Set {self._key_variable}" if self.provider and not self.withholds_key else self.why_no_key
            raise SkilledError(f"{who} has no key, and cannot use an agent's login. {fix}.")

    def url(self, path: str) -> str:
        """The address of a path below the base URL, whose query it keeps."""
        base = urlsplit(self.base_url or "")
        start = base.path.rstrip("/")
        return base._replace(path=(start.removesuffix("/v1") if path.startswith("/v1/") else start) + path).geturl()

    @property
    def _key_variable(self) -> str:
        return provider_variable(self.provider or "", "api_key")

    @property
    def _url_variable(self) -> str:
        return provider_variable(self.provider or "", "base_url")


def _origin(url: str | None) -> str:
    """Empty for what is not a web address."""
    try:
        address = urlsplit(url or "")
    except ValueError:
        return ""
    is_web = address.scheme in ("http", "https") and address.hostname
    return f"{address.scheme}://{address.netloc.rpartition('@')[2].lower()}" if is_web else ""
