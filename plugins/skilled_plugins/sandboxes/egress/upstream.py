"""The user's own proxy, through which allowed connections go on."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from skilled.errors import SkilledError
from skilled.plugin.hosts import HostRule


@dataclass(frozen=True)
class Upstream:
    """An HTTP proxy, and the headers that sign in to it."""

    server: HostRule
    uses_tls: bool
    headers: tuple[tuple[bytes, bytes], ...] = field(repr=False)


class Upstreams:
    """What the proxy variables say."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        def first(*kinds: str) -> str | None:
            names = (name for kind in kinds for name in (f"{kind}_proxy", f"{kind.upper()}_PROXY"))
            return next(filter(variables.get, names), None)

        names = {scheme: first(scheme, "all") for scheme in ("http", "https")}
        self._by_scheme = {scheme: _upstream(name, variables[name]) for scheme, name in names.items() if name}
        self._bypass = {"no": variables[name]} if (name := first("no")) else {}

    def choose(self, scheme: str, target: HostRule) -> Upstream | None:
        if target.is_this_machine:
            return None
        return None if proxy_bypass_environment(str(target), self._bypass) else self._by_scheme.get(scheme)


def _upstream(variable: str, url: str) -> Upstream:
    url = url if "://" in url else f"http://{url}"
    try:
        server, parts = HostRule.of_url(url), urlsplit(url)
    except ValueError:
        raise SkilledError(
            f"network_policy: allow_declared can go through an http or https proxy, and {variable} names neither"
        ) from None
    login = b64encode(f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode())
    headers = ((b"Proxy-Authorization", b"Basic " + login),) if parts.username else ()
    return Upstream(server, parts.scheme == "https", headers)
