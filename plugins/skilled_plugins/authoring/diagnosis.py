"""`doctor`: how each part of this machine is, and what to do about it."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from skilled import entry_points
from skilled.api import Request, SkilledError, find_suite, network_notice, prepare_suite
from skilled.plugin import Engine, Environment, Grader, Loader, Plan, Renderer, Simulator, registry
from skilled.plugin.credentials import redacted, secrets_among
from skilled.plugin.documents import display_path
from skilled.run.executor import Executor, Setup
from skilled_plugins.machine import probes
from skilled_plugins.wording import count

AGENTS_AT_ONCE = 8
_INTERFACES: dict[str, Callable[..., object]] = {
    "engines": Engine,
    "sandboxes": Environment,
    "graders": Grader,
    "simulators": Simulator,
    "renderers": Renderer,
    "executors": Executor,
    "loaders": Loader,
    "plans": Plan,
}
State = Literal["ok", "no", "?", "FAIL"]
"""`no` is something that one can do without. `?` is for what only a run can tell."""


class DiagnosisEntry(NamedTuple):
    """One entry of the diagnosis."""

    state: State
    name: str
    text: str


@dataclass
class Diagnosis:
    """The checks of `doctor`, with the suite at `path` if there is one. Read `failed` after `lines`."""

    path: Path | None
    failed: bool = False
    _secrets: dict[str, str] = field(default_factory=lambda: secrets_among(os.environ))
    _unloadable: set[tuple[str, str]] = field(default_factory=set)
    _working: list[Environment] = field(default_factory=list)
    _has_agent: bool = False

    def lines(self) -> Iterator[str]:
        """The lines to print, as they are found, since a check can take seconds."""
        sections = {
            "Plugins": self._plugins(),
            "Sandboxes": self._sandboxes(),
            "Agents": self._agents(),
            "Suite": self._suite(),
        }
        for title, findings in sections.items():
            yield title
            yield from map(self._line, findings)
        yield "\nPut right what is marked FAIL." if self.failed else "\nNothing was found in the way of a run."

    def _line(self, finding: DiagnosisEntry) -> str:
        self.failed |= finding.state == "FAIL"
        start, text = f"  {finding.state:<5} {finding.name:<12} ", redacted(finding.text, self._secrets)
        return start + text.replace("\n", "\n" + " " * len(start))

    def _plugins(self) -> Iterator[DiagnosisEntry]:
        plugins = [(kind, name) for kind in registry.KINDS for name in entry_points.names(kind)]
        for kind, name in plugins:
            try:
                _load(kind, name)
            except SkilledError as error:
                self._unloadable.add((kind, name))
                yield _unloadable(kind, name, error)
        yield DiagnosisEntry("ok", "installed", f"{count(len(plugins) - len(self._unloadable), 'plugin')} load")

    def _names(self, kind: str) -> list[str]:
        return [name for name in entry_points.names(kind) if (kind, name) not in self._unloadable]

    def _sandboxes(self) -> Iterator[DiagnosisEntry]:
        yield from (_examined(self._sandbox, name) for name in self._names("sandboxes"))

    def _sandbox(self, name: str) -> DiagnosisEntry:
        environment = probes.plain_environment(name)
        if not (seen := probes.try_sandbox(environment)):
            return DiagnosisEntry("?", name, "is installed. Only a run can try it, since that takes an image")
        self._working.append(environment)
        return DiagnosisEntry(
            "ok", name, seen if environment.isolated else f"{seen}, but does not isolate: no --baseline"
        )

    def _agents(self) -> Iterator[DiagnosisEntry]:
        with ThreadPoolExecutor(AGENTS_AT_ONCE) as pool:
            entries = list(pool.map(partial(_examined, self._agent), self._names("engines")))
        yield from entries  # Only now are all the secrets known that a line might hold.
        if not (self._has_agent or self.path or find_suite().exists()):
            yield DiagnosisEntry("FAIL", "no agent", "a suite will need one of the agents above. One is enough")

    def _agent(self, name: str) -> DiagnosisEntry:
        credentials = self._credentials(engine := probes.plain_engine(name))
        if not engine.capabilities.has_tools:
            return DiagnosisEntry("?", name, "needs no program, and can only be tried with a suite that names a model")
        if missing := probes.missing_programs(engine):
            return DiagnosisEntry("no", name, f"{missing}\n{credentials}")
        if not (local := [environment for environment in self._working if not environment.image]):
            return DiagnosisEntry("?", name, f"is installed, but there is no sandbox to try it in\n{credentials}")
        environment = max(local, key=lambda environment: environment.isolated)
        version = probes.try_engine(Setup(environment, engine)).version
        self._has_agent = True
        return DiagnosisEntry("ok", name, f"{version or 'it'} works in the sandbox {environment.type}\n{credentials}")

    def _credentials(self, engine: Engine) -> str:
        """A line on where an engine's credentials come from. Their values are kept only to be hidden."""
        self._secrets |= (secrets := engine.secrets())
        # A numbered name is that of a part of a credential, or of one that is no longer this engine's.
        values = {value for name, value in secrets.items() if value and not name.rpartition(" ")[2].isdecimal()}
        if not values:
            return "credential: none found. If it needs one, log in with its own CLI, or set <PROVIDER>_API_KEY"
        variables = sorted(name for name, value in os.environ.items() if value.strip() in values)
        return f"credential: {', '.join(variables) or 'from a login or a file'}"

    def _suite(self) -> Iterator[DiagnosisEntry]:
        file = find_suite(self.path)
        if self.path or file.exists():
            try:
                yield probes.attempt(partial(self._try_suite, file))
            except SkilledError as error:
                yield DiagnosisEntry("FAIL", display_path(file), str(error))
            return
        yield DiagnosisEntry("no", "suite yet", f"`skilled init`, in a Skill's folder, writes {display_path(file)}")

    def _try_suite(self, file: Path) -> DiagnosisEntry:
        suite = prepare_suite(Request(path=file)).suite
        setup, name = Setup.of(suite), display_path(file)
        engine, environment = setup.engine, setup.environment
        credentials = self._credentials(engine)
        facts = f"is valid: {count(len(suite.cases), 'case')} for {engine.name} in the sandbox {environment.type}"
        opened = f"\n{notice}" if (notice := network_notice(suite)) else ""
        if not (environment.image or environment.setup_steps):
            probes.try_engine(setup)
            return DiagnosisEntry("ok", name, f"{facts}, which can start{opened}")
        probes.try_sandbox(environment)
        untried = "The agent was not tried: that needs the image or the set-up steps, which only a run prepares"
        return DiagnosisEntry("?", name, f"{facts}{opened}\n{untried}\n{credentials}")


def _examined(examine: Callable[[str], DiagnosisEntry], name: str) -> DiagnosisEntry:
    try:
        return probes.attempt(partial(examine, name))
    except probes.NeedsSettings:
        return DiagnosisEntry("?", name, "can only be tried with a suite's settings")
    except SkilledError as error:
        return DiagnosisEntry("no", name, str(error))


def _load(kind: str, name: str) -> object:
    return registry.load_class(kind, name, _INTERFACES[kind]) if kind in _INTERFACES else registry.load(kind, name)


def _unloadable(kind: str, name: str, error: SkilledError) -> DiagnosisEntry:
    point = registry.find(kind, name)[0]
    if point.extras and isinstance(error.__cause__, ModuleNotFoundError):
        return DiagnosisEntry("no", name, str(error))
    package = point.dist.name if point.dist else "its package"
    return DiagnosisEntry("FAIL", name, f"{error}\nUpgrade, reinstall or uninstall {package}")
