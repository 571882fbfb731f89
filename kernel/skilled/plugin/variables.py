"""The variables of the host that a sandbox passes on unasked."""

import os
from collections.abc import Mapping

PROXIES = tuple(
    spelling for name in ("http", "https", "all", "no") for spelling in (f"{name}_proxy", f"{name.upper()}_PROXY")
)
LIBRARY_PATHS = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")  # Some builds of Python cannot start without theirs.
HOST_BASICS = (
    *LIBRARY_PATHS,
    *("PATH", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)


def connection_settings() -> tuple[str | None, ...]:
    """The proxies and certificates in force. An env file can change them, so they key any cached client."""
    return tuple(map(os.environ.get, (*PROXIES, "SSL_CERT_FILE", "SSL_CERT_DIR")))


def with_own_path(variables: Mapping[str, str], own: str) -> dict[str, str]:
    """With a sandbox's own search path in place of `$PATH`, in the PATH that a suite gives."""
    return {name: value.replace("$PATH", own) if name == "PATH" else value for name, value in variables.items()}
