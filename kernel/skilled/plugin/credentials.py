"""Finding a provider's key and address, and filling in host variables. Done where the trial runs."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from skilled.contract.identity import digest
from skilled.errors import InvalidInput, Problem, SkilledError
from skilled.plugin.block import Block
from skilled.plugin.documents import parse_strict

HOST_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?:(:-|:?\?)([^}]*))?\}")
_SECRET_WORDS = re.compile(
    r"(([_-]|API|ACCESS|SECRET)KEY|TOKEN|SECRET|PASSW(OR)?D|CREDENTIAL)($|[_-](?!FILE|PATH|DIR|URL))"
    r"|(^|[_-])(AUTH|AUTHORIZATION|PAT|COOKIE)$|[_-]PASS$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


class Model(Block):
    provider: str | None = None
    name: str | None = None
    base_url: str | None = None
    effort: str | None = None
    """How hard the model reasons, in the engine's own words."""


@dataclass(frozen=True)
class Access:
    provider: str | None
    model: str | None
    base_url: str | None
    api_key: str | None = field(repr=False)

    def secrets(self) -> dict[str, str]:
        key = {f"{_prefix(self.provider or '')}_API_KEY": self.api_key} if self.api_key else {}
        return key | secrets_among({"base_url": self.base_url or ""})


def access(model: Model, default_provider: str | None = None) -> Access:
    """`<PROVIDER>_API_KEY` and `<PROVIDER>_BASE_URL` come first, then the credentials file."""
    provider, name, stored = model.provider, model.name or None, _stored()
    head, slash, tail = (name or "").partition("/")
    known = head in ("anthropic", "openai", *stored) or f"{_prefix(head)}_API_KEY" in os.environ
    if slash and (head == provider or (known and not provider)):
        provider, name = head, tail
    if not (provider := provider or default_provider):
        return Access(None, name, model.base_url, None)

    def setting(key: str) -> str | None:
        found = os.environ.get(f"{_prefix(provider)}_{key.upper()}") or stored.get(provider, {}).get(key)
        return (found or "").strip() or None

    return Access(provider, name, model.base_url or setting("base_url"), setting("api_key"))


def _prefix(provider: str) -> str:
    return re.sub(r"\W", "_", provider).upper()


def _stored() -> dict[str, dict[str, str]]:
    path = Path.home() / ".skilled" / "credentials.yaml"
    if not os.path.exists(path):
        return {}
    providers = parse_strict(path).get("providers") or {}
    if isinstance(providers, dict) and all(
        isinstance(entry, dict) and all(isinstance(value, str) for value in entry.values())
        for entry in providers.values()
    ):
        return providers
    raise InvalidInput([Problem(str(path), None, "should hold providers.<name>.api_key and .base_url as text")])


def host_value(reference: re.Match[str]) -> str:
    """The value of a match of `HOST_VARIABLE`: `${VAR}`, `${VAR:-default}` or `${VAR?message}`."""
    name, operator, text = reference.groups()
    value = os.environ.get(name)
    if value or operator == ":-":
        return value or text
    if value is None or operator:
        raise SkilledError(f"the host variable {name} is not set" + (f": {text}" if text else ""))
    return value


def fill_host_variables(text: str) -> str:
    return HOST_VARIABLE.sub(host_value, text)


def variables_named_in(texts: Iterable[str]) -> dict[str, str]:
    """The host variables that these texts refer to and that are set."""
    names = {match[1] for text in texts for match in HOST_VARIABLE.finditer(text)}
    return {name: os.environ[name] for name in names if name in os.environ}


def fingerprinted(label: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Fingerprint parts for host variables. A rotated credential is not a new experiment, so those are left out."""
    secret = secrets_among(variables)
    return {
        f"{label} {name}": digest(value)
        for name, value in variables.items()
        if name not in secret and f"{name} password" not in secret
    }


def secrets_among(variables: Mapping[str, str]) -> dict[str, str]:
    """The values whose names mark them as credentials, and the passwords inside addresses."""
    found = {name: value for name, value in variables.items() if _SECRET_WORDS.search(name)}
    passwords = ((name, _URL_PASSWORD.search(value)) for name, value in variables.items())
    return found | {f"{name} password": match[1] for name, match in passwords if match}


def header_secrets(headers: Mapping[str, str]) -> dict[str, str]:
    """Any host variable in a header may be a credential, and so is a literal one less its `Bearer`."""
    literal = {name: value.split()[-1] for name, value in headers.items() if value.strip() and "${" not in value}
    return variables_named_in(headers.values()) | secrets_among(literal)
