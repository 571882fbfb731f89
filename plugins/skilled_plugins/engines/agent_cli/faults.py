"""For engines that drive a CLI: the cause of a failed call to the model, and what to say when none gets through."""

import re
from urllib.parse import urlsplit

from skilled_plugins.provider_errors import cause_of as cause_of

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0")


def unreachable(endpoint: str | None, on_host: bool) -> str:
    """Only the host and port are named, since the rest of an address may hold a credential."""
    address = urlsplit(endpoint or "")
    if not address.hostname:
        return "cannot reach the model"
    fact = f"cannot reach {address.scheme}://{address.netloc.rpartition('@')[2]}"
    if on_host or not _LOOPBACK.fullmatch(address.hostname):
        return fact
    return (
        f"{fact}, which in this sandbox is the sandbox itself. Use an address that it can reach "
        "(on Docker, host.docker.internal), and have the server listen there"
    )
