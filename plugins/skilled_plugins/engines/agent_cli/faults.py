"""Whose fault it is when a call to the model fails."""

import re
from urllib.parse import urlsplit

from skilled.contract.evidence import Cause

_NO_SUCH_MODEL = re.compile(r"(?i)model_not_found|(invalid|unknown|unsupported) model|model.{0,80}(not |invalid)")
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0")


def cause_of(status: int | None, message: str, answered: bool) -> Cause:
    """`status` is None when no HTTP reply came. `answered` says that the model had replied before."""
    if status is None or status in (408, 409, 429) or status >= 500:
        return "outage"
    if status == 401 and answered:
        return "outage"  # The token ran out meanwhile. The next attempt looks up a new one.
    if status in (401, 402) or (not answered and (status in (403, 404, 405) or _NO_SUCH_MODEL.search(message))):
        return "setup"
    return "agent" if status == 413 else "infrastructure"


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
