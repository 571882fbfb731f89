"""Which hosts and addresses a sandbox may reach. Nothing here looks up a name or connects."""

import ipaddress
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from skilled.plugin.hosts import DOCKER_HOST_NAME, Address, HostRule, as_address

THIS_MACHINE = dict.fromkeys(("localhost", DOCKER_HOST_NAME), ("127.0.0.1", "::1")) | {"0.0.0.0": ("127.0.0.1",)}
"""Hosts that are never looked up, with their addresses."""
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Where clouds hand out a machine's credentials, besides the link-local range.
_METADATA = frozenset(map(ipaddress.ip_address, ("100.100.100.200", "168.63.129.16", "fd00:ec2::254", "fd20:ce::254")))


@dataclass(frozen=True)
class Policy:
    """`declared` is `allowed_egress`. `servers` are the model and the MCP servers, which may well be private."""

    declared: tuple[HostRule, ...]
    servers: tuple[HostRule, ...] = ()
    in_part: tuple[HostRule, ...] = ()
    """The servers that have `only_path`. Their hosts are not allowed as a whole."""

    def with_servers(self, servers: Sequence[HostRule]) -> "Policy":
        whole, in_part = ([rule for rule in servers if bool(rule.only_path) is kind] for kind in (False, True))
        return Policy(self.declared, (*self.servers, *whole), (*self.in_part, *in_part))

    def paths_of(self, host: str, port: int) -> list[str]:
        """How the paths start that are open on a host, if it is open in part."""
        return [rule.only_path for rule in self.in_part if rule.only_path and (rule.host, rule.port) == (host, port)]

    def allows_request(self, method: bytes, host: str, port: int, path: str) -> bool:
        """Of a host that is open in part. A dot or a percent sign could lead a server to another path."""
        return (
            method == b"GET" and bool(re.fullmatch(r"[\w/-]+", path)) and path.startswith((*self.paths_of(host, port),))
        )

    def allows_host(self, host: str, port: int) -> bool:
        """Whether a host, in its canonical spelling, is named. A name must then pass `allows_address` too."""
        if address := as_address(host):
            return self._lists(address, port)
        return _names(self.declared, host, port) or _names(self.servers, host, port)

    def allows_address(self, host: str, address: Address, port: int) -> bool:
        """Whether an allowed host may be reached at this address. Whoever owns a name chooses where it leads."""
        if host in THIS_MACHINE or _is_public(address) or self._lists(address, port):
            return True
        is_a_server = HostRule(host, port) in self.servers or bool(self.paths_of(host, port))
        return is_a_server and not _is_metadata(address)

    def _lists(self, address: Address, port: int) -> bool:
        """A range never opens this machine's own services, or a cloud's credentials."""
        by_range = not (address.is_loopback or address.is_unspecified or _is_metadata(address))
        return any(
            str(address) in (rule.host, *THIS_MACHINE.get(rule.host, ()))
            or (by_range and "/" in rule.host and address in (rule.network or ()))
            for rule in (*self.declared, *self.servers)
            if rule.port in (None, port)
        )


def _names(rules: Iterable[HostRule], name: str, port: int) -> bool:
    return any(
        rule.host == name or (rule.host.startswith("*.") and name.endswith(rule.host[1:]))
        for rule in rules
        if rule.port in (None, port)
    )


def _carried(address: Address) -> Address:
    """The IPv4 address that an IPv6 one leads to, if it is of that kind."""
    if isinstance(address, ipaddress.IPv4Address):
        return address
    return ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour or address


def _is_metadata(address: Address) -> bool:
    return _carried(address).is_link_local or _carried(address) in _METADATA


def _is_public(address: Address) -> bool:
    real = _carried(address)
    is_special = real.is_multicast or real.is_reserved or getattr(real, "is_site_local", False) or _is_metadata(real)
    return real.is_global and not is_special
