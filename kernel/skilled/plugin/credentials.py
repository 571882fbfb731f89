"""Finding a provider's key and address, and filling in host variables. Done where the trial runs."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from skilled.contract.identity import digest
from skilled.errors import InvalidInput, Problem, SkilledError
from skilled.plugin.block import Block
from skilled.plugin.conventions import installed_conventions
from skilled.plugin.documents import parse_strict
from skilled.plugin.secret_files import secrets_in_file as secrets_in_file
from skilled.plugin.secret_values import SHORTEST as SHORTEST
from skilled.plugin.secret_values import in_base64 as in_base64
from skilled.plugin.secret_values import is_placeholder as is_placeholder
from skilled.plugin.secret_values import names_a_credential as names_a_credential
from skilled.plugin.secret_values import redacted as redacted
from skilled.plugin.secret_values import secrets_among as secrets_among
from skilled.plugin.secret_values import secrets_handed_in as secrets_handed_in
from skilled.plugin.secret_values import without_secrets as without_secrets
from skilled.plugin.sources import read_file

MAX_CREDENTIAL_FILE_BYTES = 64 * 1024
HOST_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?:(:-|:?\?)([^}]*))?\}")
_AS_PASSWORD = re.compile(r"(?:Bearer |Basic |:(?=\$\{[^}]*\}@))(\$\{[^}]*\})")


def _with_host_values(text: str | None) -> str | None:
    """One that is not set stays as it is, so that a suite can be checked anywhere. `access` refuses it."""
    for name in (reference[1] for reference in HOST_VARIABLE.finditer(text or "")):
        if names_a_credential(name) or secrets_among({name: os.environ.get(name, "")}):
            raise ValueError(f"${{{name}}} seems to hold a credential, and this setting is shown in reports")
    with suppress(SkilledError):
        return fill_host_variables(text) or None if text else text
    return text


def _takes_no_credential(address: str | None) -> str | None:
    """Once filled in, it would be part of a fingerprint and travel to other machines."""
    if found := secrets_filled_into({"base_url": address or ""}):
        name = next(iter(found)).partition(" ")[0]
        raise ValueError(f"${{{name}}} seems to hold a credential. Give the whole address in <PROVIDER>_BASE_URL")
    return address


_Setting = Annotated[str | None, AfterValidator(_with_host_values)]
_Address = Annotated[str | None, AfterValidator(_takes_no_credential), AfterValidator(_with_host_values)]


class Model(Block):
    """The `model` block: which model to ask, and where. What is left out is for the engine to choose."""

    provider: _Setting = None
    name: _Setting = None
    base_url: _Address = None
    effort: str | None = None
    """How hard the model reasons, in the engine's own words."""


@dataclass(frozen=True)
class Access:
    """A model with the address and the key that were found for its provider."""

    provider: str | None
    model: str | None
    base_url: str | None
    api_key: str | None = field(repr=False)

    def secrets(self) -> dict[str, str]:
        """The key, and any credential in the address, by label."""
        key = {provider_variable(self.provider or "", "api_key"): self.api_key} if self.api_key else {}
        return key | secrets_handed_in({"base_url": self.base_url or ""})


def access(model: Model, default_provider: str | None = None) -> Access:
    """How to reach a model. `<PROVIDER>_API_KEY` and `<PROVIDER>_BASE_URL` come first, then the credentials file."""
    for text in filter(None, (model.provider, model.name, model.base_url)):
        if unfilled := HOST_VARIABLE.search(text):
            fill_host_variables(text)  # It raises with the suite's own message, if the variable is still not set.
            raise SkilledError(f"the host variable {unfilled[1]} was not set when the suite was read")
    provider, name, stored = model.provider, model.name or None, _stored()
    head, slash, tail = (name or "").partition("/")
    if slash and (head == provider if provider else head in (default_provider, *stored) or _is_provider(head)):
        provider, name = head, tail
    if not (provider := provider or default_provider):
        return Access(None, name, model.base_url, None)

    def setting(key: str) -> str | None:
        found = os.environ.get(provider_variable(provider, key)) or stored.get(provider, {}).get(key)
        return (found or "").strip() or None

    return Access(provider, name, model.base_url or setting("base_url"), setting("api_key"))


def stored_keys() -> dict[str, str]:
    """The keys in the credentials file, by label."""
    keys = ((name, entry["api_key"]) for name, entry in _stored().items() if "api_key" in entry)
    return {provider_variable(name, "api_key"): key for name, key in keys}


def _is_provider(name: str) -> bool:
    return provider_variable(name, "api_key") in os.environ or name in installed_conventions().providers


def provider_variable(provider: str, setting: str) -> str:
    """The name of the variable that holds a provider's `api_key` or `base_url`."""
    return re.sub(r"\W", "_", f"{provider}_{setting}").upper()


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
    """The text with each `${VAR}` replaced by the host's value."""
    return HOST_VARIABLE.sub(host_value, text)


def variables_named_in(texts: Iterable[str]) -> dict[str, str]:
    """The host variables that these texts refer to and that are set."""
    names = {match[1] for text in texts for match in HOST_VARIABLE.finditer(text)}
    return {name: os.environ[name] for name in names if name in os.environ}


def fingerprinted(label: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Fingerprint parts for host variables. A rotated credential is not a new experiment, so those are left out."""
    found = ((name, value, secrets_handed_in({name: value})) for name, value in variables.items())
    return {
        f"{label} {name}": digest(without_secrets(value, secrets))
        for name, value, secrets in found
        if name not in secrets
    }


def secrets_filled_into(templates: Mapping[str, str]) -> dict[str, str]:
    """The credentials among the host variables that named texts refer to. What a variable fills is a sign, too."""
    found: dict[str, str] = {}
    for name, text in templates.items():
        found |= secrets_handed_in(variables_named_in([text]), used_as=name)
        found |= secrets_handed_in(variables_named_in(_AS_PASSWORD.findall(text)), used_as="password")
    return found


def secrets_in_files(variables: Mapping[str, str]) -> dict[str, str]:
    """The credentials in the small files that host variables name, such as a service account's key."""
    found: dict[str, str] = {}
    for name, path in variables.items():
        with suppress(ValueError):
            text = read_file(Path(path), MAX_CREDENTIAL_FILE_BYTES).decode()
            holder = name.removesuffix("_FILE").removesuffix("_PATH")
            found |= (secrets_handed_in if names_a_credential(holder) else secrets_among)({holder: text})
    return found


def header_secrets(headers: Mapping[str, str]) -> dict[str, str]:
    """The credentials in headers. They have any name, so even a value that is written out counts as handed in."""
    literal = {name.strip(): value for name, value in headers.items() if value.strip() and "${" not in value}
    return secrets_filled_into(headers) | secrets_handed_in(literal)
