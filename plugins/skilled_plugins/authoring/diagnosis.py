"""`doctor`: how each part of this machine is, and what to do about it."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple

from skilled import entry_points
from skilled.api import (
    PreparedRun,
    Request,
    SkilledError,
    find_repository,
    find_suite,
    network_notice,
    prepare,
    prepare_suite,
)
from skilled.contract.alike import alike, said_once
from skilled.contract.fingerprints import first_few
from skilled.plugin import Engine, Environment, Grader, Loader, Plan, Renderer, Simulator, Suite, registry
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
    """The checks of `doctor`, with any suites that are at `path`. Read `failed` after `lines`."""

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
        } | ({"Suites": self._repository()} if self._is_repository else {"Suite": self._suite()})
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
        if not (self._has_agent or self.path or self._is_repository or find_suite().exists()):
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
        return self._try_agent(display_path(file), [suite])

    @cached_property
    def _is_repository(self) -> bool:
        """Whether the path holds several Skills, of which at least one has a suite."""
        with suppress(SkilledError):  # A folder that cannot be searched may still have a suite of its own.
            repository = find_repository([self.path or Path()])
            return bool(repository and any(skill.suite for skill in repository.skills))
        return False

    def _repository(self) -> Iterator[DiagnosisEntry]:
        """Each agent is tried once in each environment, however many suites have it."""
        try:
            prepared = probes.attempt(partial(prepare, Request(path=self.path)))
        except SkilledError as error:
            yield DiagnosisEntry("FAIL", "every suite:", str(error))
            return
        assert not isinstance(prepared, PreparedRun)
        failures = [(skill.name, str(skill.reason)) for skill in prepared.skills if skill.verdict == "error"]
        needs, groups = list[object](), dict[int, dict[str, Suite]]()
        for name, plan in prepared.plans.items():
            try:
                needs.append(probes.attempt(partial(_needs, plan.suite)))
                groups.setdefault(needs.index(needs[-1]), {})[name] = plan.suite
            except SkilledError as error:
                failures.append((name, str(error)))
        for suites in groups.values():
            try:
                yield probes.attempt(partial(self._try_agent, first_few(suites), [*suites.values()]))
            except SkilledError as error:
                failures += [(name, str(error)) for name in suites]
        yield from (DiagnosisEntry("FAIL", f"{names}:", text) for names, text in map(said_once, alike(failures)))

    def _try_agent(self, name: str, suites: Sequence[Suite]) -> DiagnosisEntry:
        """Try the agent and the sandbox that these suites share."""
        setup, cases = Setup.of(suites[0]), sum(len(suite.cases) for suite in suites)
        engine, environment = setup.engine, setup.environment
        credentials = self._credentials(engine)
        valid = "are valid" if len(suites) > 1 else "is valid"
        facts = f"{valid}: {count(cases, 'case')} for {engine.name} in the sandbox {environment.type}"
        opened = "".join(f"\n{notice}" for notice in map(network_notice, suites) if notice)
        if not (environment.image or environment.setup_steps):
            probes.try_engine(setup)
            return DiagnosisEntry("ok", name, f"{facts}, which can start{opened}")
        probes.try_sandbox(environment)
        untried = "The agent was not tried: that needs the image or the set-up steps, which only a run prepares"
        return DiagnosisEntry("?", name, f"{facts}{opened}\n{untried}\n{credentials}")


def _needs(suite: Suite) -> object:
    """All that a suite asks of this machine."""
    setup = Setup.of(suite)
    return setup.environment, setup.engines, setup.programs()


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
