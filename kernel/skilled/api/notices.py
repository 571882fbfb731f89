"""Telling the user, before a run, all that a suite's own files open under `network_policy: allow_declared`."""

import os
from collections.abc import Iterator

from skilled.errors import SkilledError
from skilled.plugin.credentials import fill_host_variables, redacted, secrets_among
from skilled.plugin.hosts import HostRule
from skilled.plugin.suite import Suite
from skilled.plugin.variables import PROXIES


def notices_of(suite: Suite) -> tuple[str, ...]:
    """The suite's own, and the one for its network."""
    return *suite.notices, *filter(None, [network_notice(suite)])


def network_notice(suite: Suite) -> str | None:
    """What it opens, if it has the policy. A stranger's suite could open a host in any of its case files."""
    if not suite.environment.filters_network:
        return None
    hosts = ", ".join(dict.fromkeys(_opened(suite)))
    secrets = {label: value.lower() for label, value in secrets_among(os.environ).items()}
    notice = f"Under the network policy, the suite of {suite.name} opens {hosts or 'nothing beyond your own model'}."
    return redacted(notice, secrets)


def _opened(suite: Suite) -> Iterator[str]:
    yield from (_described(HostRule.parse(entry)) for entry in suite.environment.allowed_egress)
    for use, url in dict.fromkeys(_addresses(suite)):
        try:
            yield _described(HostRule.of_url(fill_host_variables(url)), use)
        except (ValueError, SkilledError):  # The checks before the run will say what is wrong.
            yield f"an address that could not be read ({use})"


def _addresses(suite: Suite) -> Iterator[tuple[str, str]]:
    judges = (judge.agent for case in suite.cases for judge in case.checks.judges)
    engines = {"the model": [agent.engine for agent in suite.agents], "a judge's model": judges}
    for use, users in (*engines.items(), ("the optimizer's model", [suite.optimizer])):
        yield from ((use, engine.model.base_url) for engine in users if engine and engine.model.base_url)
    for server in (server for case in suite.cases for server in case.mcp_servers):
        if server.mode == "real" and server.url:
            yield f"the MCP server '{server.name}'", server.url
    for name, url in suite.environment.env.items():
        if name in PROXIES and name.lower() != "no_proxy" and url:
            yield "a proxy, which can lead anywhere", url if "://" in url else f"http://{url}"


def _described(host: HostRule, *uses: str) -> str:
    notes = [*uses, *["on this machine"] * host.is_this_machine]
    return f"{host} ({', '.join(notes)})" if notes else str(host)
