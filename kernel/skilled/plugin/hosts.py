"""The entries of `allowed_egress`, and the one spelling of a host by which they are compared."""

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from skilled.contract.fingerprints import first_few

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network
LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
"""What programs call their own machine. Many servers print the last as their address."""
DOCKER_HOST_NAME = "host.docker.internal"
_THIS_MACHINES_NAMES = ("localhost", DOCKER_HOST_NAME)
MAX_NAME_CHARACTERS = 253
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*(?!(\d+|0x[0-9a-f]*)$)[a-z0-9_-]{1,63}")
"""A last part that is a number would make it an address in one of the old notations, such as 127.1."""
_WITH_PORT = re.compile(r"(?:\[(?P<bracketed>[^\]]+)\]|(?P<plain>[^:]+))(?::(?P<port>[0-9]{1,5}))?")


def as_address(host: str) -> Address | None:
    """The IP address that a host is, or None for a name."""
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return getattr(address, "ipv4_mapped", None) or address
    return None


def canonical(host: str) -> str:
    """An address in its short form, or a name in lower-case ASCII with no final dot. Raises ValueError for neither."""
    if "%" not in host and (address := as_address(host)):
        return str(address)
    name = host
    if not name.isascii():
        import idna

        with suppress(ValueError):
            name = idna.encode(name, uts46=True).decode()
    name = name.lower().removesuffix(".")
    if len(name) > MAX_NAME_CHARACTERS or not _NAME.fullmatch(name):
        raise ValueError("is not a host's name or address")
    return name


def with_port(host: str, port: int | None) -> str:
    return host if port is None else f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def refusal_note(hosts: Sequence[str]) -> str:
    """What to put after the message of a failure that these refusals may have caused."""
    return f" (the network policy refused {first_few(hosts)}; see allowed_egress)" if hosts else ""


@dataclass(frozen=True)
class HostRule:
    """A name, `*.` and a name, an address or a range of addresses. Without a port it holds for every port."""

    host: str
    port: int | None = None
    only_path: str | None = None
    """If set, the host only answers GET requests for paths that start so. See `Engine.model_addresses`."""

    def __str__(self) -> str:
        return with_port(self.host, self.port)

    @property
    def network(self) -> Network | None:
        """The addresses that it stands for, or None if it is a name."""
        return ipaddress.ip_network(self.host) if "/" in self.host or as_address(self.host) else None

    @property
    def is_this_machine(self) -> bool:
        address = as_address(self.host)
        return address.is_loopback or address.is_unspecified if address else self.host in _THIS_MACHINES_NAMES

    @classmethod
    def parse(cls, entry: str) -> "HostRule":
        """Read an entry of `allowed_egress`. Raises ValueError with the reason."""
        text = entry.strip()
        if "/" in text:
            with suppress(ValueError):
                return cls(str(ipaddress.ip_network(text)))
        if "/" in text or "@" in text:  # It is not quoted, since a URL may hold a password.
            raise ValueError("should be a host such as example.org or a range such as 10.0.0.0/8, and not a URL")
        parts = _WITH_PORT.fullmatch(text)
        host = parts["bracketed"] or parts["plain"] if parts else text
        port = int(parts["port"]) if parts and parts["port"] else None
        try:
            rule = cls(_pattern(host), port)
        except ValueError:
            raise ValueError(f"'{text}' is not a host, such as example.org, *.github.com or 10.0.0.5:8080") from None
        if port is not None and not 0 < port < 2**16:
            raise ValueError(f"'{text}' has a port that is not from 1 to 65535")
        if rule.is_this_machine and port is None:
            raise ValueError(f"'{text}' is this machine, so name the one port to open, as in {cls(rule.host, 8000)}")
        return rule

    @classmethod
    def of_url(cls, url: str) -> "HostRule":
        """The host and port of an http or https address. Raises ValueError for any other."""
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("is not an http or https address")
        only_path = parts.path[:-1] if parts.scheme == "https" and parts.path.endswith("*") else None
        return cls(_pattern(parts.hostname), parts.port or (443 if parts.scheme == "https" else 80), only_path)


def _pattern(host: str) -> str:
    if not host.startswith("*."):
        return canonical(host)
    if as_address(parent := canonical(host[2:])):
        raise ValueError("an address has no subdomains")
    return f"*.{parent}"
