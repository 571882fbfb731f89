"""Telling from settings whether trials lead to one server or service, through which they could disturb each other."""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from skilled.plugin.conventions import installed_conventions
from skilled.plugin.secret_values import names_a_credential, secrets_handed_in
from skilled.plugin.variables import PROXIES

_PRIVATE_NAME = re.compile(r"[^.]+|.+\.(local|localhost|internal|lan|home\.arpa|ts\.net)")
_ADDRESS = re.compile(r"://|\.internal\b")
_OWN_LOOPBACK = re.compile(r"\w+://([^/@]*@)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/\S*)?")


def private_model_server(base_url: str | None) -> str | None:
    """The words for a model's server, unless it is a public service. A private one may answer one call at a time."""
    if not base_url:
        return None
    try:
        address = urlsplit(base_url)
    except ValueError:
        return "a model's server"
    host = address.hostname or ""
    try:
        is_private = not ipaddress.ip_address(host).is_global
    except ValueError:
        is_private = bool(_PRIVATE_NAME.fullmatch(host))
    return "a private model server" if is_private or address.scheme != "https" else None


def service_behind(variables: Mapping[str, str], *providers: str | None) -> str | None:
    """The words for a service whose address or credential is among the variables of a sandbox with its own network.

    The public service of a model's provider keeps no state, so it does not count.
    """
    for name, value in variables.items():
        if name in PROXIES or _OWN_LOOPBACK.fullmatch(value):
            continue
        is_address = bool(_ADDRESS.search(value)) or (name.upper().endswith("HOST") and value != "localhost")
        if not (is_address or names_a_credential(name) or secrets_handed_in({name: value})):
            continue
        prefixes = tuple(f"{each}_".upper() for each in (*installed_conventions().providers, *providers) if each)
        if not name.startswith(prefixes) or (is_address and private_model_server(value)):
            return f"whatever {name} leads to"
    return None
