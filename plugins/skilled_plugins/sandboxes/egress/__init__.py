"""`network_policy: allow_declared`. A sandbox has only a loopback, and listeners on it that lead to a proxy in here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from skilled.plugin.hosts import LOOPBACK, HostRule

if TYPE_CHECKING:
    from skilled_plugins.sandboxes.egress.proxy import Proxy

PROXY = HostRule("127.0.0.1", 31280)
"""Where it listens inside. No system hands this port out by itself, and an image may remember it."""
_VARIABLES = {f"{name}_proxy": f"http://{PROXY}" for name in ("http", "https", "all")} | {
    "no_proxy": ",".join(LOOPBACK)
}
PROXY_VARIABLES = _VARIABLES | {name.upper(): value for name, value in _VARIABLES.items()} | {"NODE_USE_ENV_PROXY": "1"}
"""They win over a command's own, which would name a proxy that cannot be reached."""


class BehindProxy:
    """The part of a sandbox that makes it `Filtering`. `proxy` is None under any other policy."""

    proxy: "Proxy | None" = None

    def allow(self, servers: Sequence[HostRule]) -> None:
        assert self.proxy, "only a sandbox under allow_declared is asked"
        self.proxy.allow(servers)

    def refused_hosts(self) -> Sequence[str]:
        return self.proxy.refused_hosts() if self.proxy else ()

    def has_reached_a_host(self) -> bool:
        return bool(self.proxy and self.proxy.has_reached_a_host)

    @property
    def proxy_variables(self) -> dict[str, str]:
        return PROXY_VARIABLES if self.proxy else {}
