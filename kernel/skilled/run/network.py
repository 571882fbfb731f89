"""A run's side of `network_policy: allow_declared`: what a sandbox is opened to, and what it refused."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from skilled.contract.evidence import Evidence, Fault
from skilled.errors import SkilledError
from skilled.plugin.credentials import fill_host_variables
from skilled.plugin.engine import Engine
from skilled.plugin.hosts import HostRule, refusal_note
from skilled.plugin.mcp import McpServer

MAX_REFUSED_HOSTS = 100


@dataclass
class NetworkUse:
    """Who works in a sandbox, and the hosts that were refused there, which are added when it closes."""

    engine: Engine | None = None
    mcp_servers: Sequence[McpServer] = ()
    refused: list[str] = field(default_factory=list)
    has_reached_a_host: bool = False

    def servers(self) -> list[HostRule]:
        """What it reaches besides `allowed_egress`: the engine's model, and the MCP servers that have an address."""
        return [_server(what, url) for what, url in self._urls()]

    def _urls(self) -> Iterator[tuple[str, str]]:
        if self.engine and _calls_from_inside(self.engine):
            yield from ((f"the model of '{self.engine.name}'", url) for url in self.engine.model_addresses() or ())
        for server in self.mcp_servers:
            if server.mode == "real" and server.url:
                yield f"the MCP server '{server.name}'", fill_host_variables(server.url)

    def shown(self, hide: Callable[[str], str]) -> list[str]:
        """The refused hosts, less any credential in their names."""
        return list(dict.fromkeys(map(hide, self.refused)))


def _calls_from_inside(engine: Engine) -> bool:
    return engine.capabilities.has_tools and engine.capabilities.in_sandbox


def _server(what: str, url: str) -> HostRule:
    try:
        return HostRule.of_url(url)
    except ValueError:
        raise SkilledError(f"the network policy cannot allow {what}: its address is not an http or https URL") from None


def policy_warnings(engine: Engine) -> list[str]:
    """Where the policy holds less well for an engine than its user would think."""
    if not _calls_from_inside(engine) or engine.model_addresses() is not None:
        return []
    return [
        f"the engine '{engine.name}' does not say where its model is, so allowed_egress must name that host. "
        "The network policy does not stop a web search that the model's provider runs"
    ]


def record_refusals(evidence: Evidence, hosts: Sequence[str], has_reached_a_host: bool) -> None:
    evidence.refused_hosts = list(hosts[:MAX_REFUSED_HOSTS])
    if len(hosts) > MAX_REFUSED_HOSTS:
        evidence.warnings.append(f"only the first {MAX_REFUSED_HOSTS} hosts that the network policy refused are listed")
    fault, has_tokens = evidence.fault, evidence.usage and evidence.usage.tokens
    if fault and fault.cause in ("crash", "timeout") and hosts and not (has_reached_a_host or has_tokens):
        fault = Fault(cause="infrastructure", message=f"the agent reached no host, not even a model: {fault.message}")
    if fault and fault.cause in ("setup", "outage", "crash", "infrastructure"):
        evidence.fault = fault.model_copy(update={"message": fault.message + refusal_note(hosts)})
