"""Whether a suite's trials, or grading and the next trial, could disturb each other, by what plugins declare."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from skilled.errors import SkilledError
from skilled.plugin.case import Case
from skilled.plugin.engine import Engine
from skilled.plugin.grader import Grader
from skilled.plugin.sandbox import Environment
from skilled.plugin.simulator import Simulator

_CONTAINERS_HOST = re.compile(r"\bhost\.\w{1,20}\.internal\b")


def is_slow(judge: Grader) -> bool:
    """Whether it asks a model or runs commands. Any other answers at once."""
    return bool(judge.agent or judge.executes)


@dataclass(frozen=True)
class Interference:
    """The parts of a suite through which one trial could reach another."""

    environment: Environment
    engines: Sequence[Engine]
    cases: Sequence[Case]
    simulator: Simulator | None

    @cached_property
    def shared(self) -> str | None:
        """Something that trials under way together would share, as a noun phrase. None if there is nothing."""
        return _first(self._shared_by_trials())

    def can_overlap(self, judges: Sequence[Grader], is_auto: bool) -> bool:
        """Whether these judges take time, and may do their work while the next agent does its own.

        One that runs commands may only under `auto`. A number may be there for a database that no setting shows.
        """
        slow = [judge for judge in judges if is_slow(judge)]
        if not slow or self._has_timed_case or (not is_auto and any(map(_uses_sandbox, slow))):
            return False
        return all(self._has_other_provider(judge.agent) for judge in slow if judge.agent)

    def _shared_by_trials(self) -> Iterator[str | None]:
        if self._agents_use_sandbox or any(map(_uses_sandbox, self._judges())):
            yield self.environment.shared_by_trials
            yield self._service()
        judges = {judge.agent.model_dump_json(): judge.agent for judge in self._judges() if judge.agent}
        yield from (engine.shared_by_trials for engine in (*self.engines, *judges.values()))
        yield from self._mcp_servers()
        if self.simulator and any(case.needs_simulator for case in self.cases):
            yield self.simulator.shared_by_trials

    def _has_other_provider(self, judge: Engine) -> bool:
        """The agent's own provider would count the judge's calls against the same rate limit."""
        providers = {_provider(engine) for engine in self.engines}
        is_other = not self.simulator and None not in providers and _provider(judge) not in {None, *providers}
        return is_other and not _first(engine.shared_by_trials for engine in [judge])

    @cached_property
    def _has_timed_case(self) -> bool:
        return any(judge.reads_time for judge in self._judges())

    @property
    def _agents_use_sandbox(self) -> bool:
        return bool(self.environment.setup_steps) or any(engine.capabilities.has_tools for engine in self.engines)

    def _judges(self) -> Iterator[Grader]:
        return (judge for case in self.cases for judge in case.checks.judges)

    def _service(self) -> str | None:
        from skilled.plugin.sharing import private_model_server, service_behind

        if (environment := self.environment).network_policy == "deny_all":
            return None
        # Any port of a private host may hold state, as a model's server there may answer one call at a time.
        if private := [host for host in environment.allowed_egress if private_model_server(f"https://{host}")]:
            return f"the service at {private[0]}"
        texts = (*(step.run for step in environment.setup_steps), *(case.prompt for case in self.cases))
        if host := next(filter(None, map(_CONTAINERS_HOST.search, texts)), None):
            return f"the service at {host[0]}"
        providers = (engine.model.provider for engine in self.engines)
        # A vendor's CLI has credentials under its own name too, such as CODEX_API_KEY.
        clis = (engine.name for engine in self.engines if engine.conventions.providers)
        return service_behind(environment.variables(()), *providers, *clis)

    def _mcp_servers(self) -> Iterator[str]:
        """A command with no address and no variable of the host keeps its state in the trial's own sandbox."""
        for server in (server for case in self.cases for server in case.mcp_servers if server.mode == "real"):
            has_address = server.url or any("://" in word for word in server.argv)
            if has_address or server.config_ref.required_env or server.host_variables():
                yield f"the MCP server '{server.name}'"


def _first(shared: Iterator[str | None]) -> str | None:
    try:
        return next(filter(None, shared), None)
    except SkilledError:  # The checks before the run will say what is wrong.
        return "settings that could not be read"


def _uses_sandbox(judge: Grader) -> bool:
    return judge.agent.capabilities.has_tools if judge.agent else judge.executes


def _provider(engine: Engine) -> str | None:
    named, slash, _ = (engine.model.name or "").partition("/")
    return engine.model.provider or (named if slash else next(iter(engine.conventions.providers), None))
