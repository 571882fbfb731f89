"""Choosing an agent and a sandbox for someone who has named neither."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from skilled.errors import SkilledError
from skilled.plugin import Engine, Environment, Overrides
from skilled.run.executor import Setup
from skilled_plugins.machine import probes
from skilled_plugins.machine.manual_skills import why_not_callable

HOST = "none"
T = TypeVar("T")


class Once(Protocol):
    """Returns what `make` does, and may remember it under the key."""

    def __call__(self, key: Hashable, make: Callable[[], T]) -> T: ...


def _anew(key: Hashable, make: Callable[[], T]) -> T:
    return make()


@dataclass(frozen=True)
class Choice:
    """An engine and a sandbox that were chosen for the user."""

    engine: Engine
    environment: Environment
    advice: list[str]
    """What the user must still do, or should know."""


def choose(skill: Path, engine: str | None, sandbox: str | None, image: str | None) -> Choice:
    """The best of what the user has not named. There is an answer even on a machine where nothing works yet."""
    if sandbox:
        environment = probes.plain_environment(sandbox, image)
    else:
        environment = _safest(image) or probes.plain_environment(HOST, image)
    agents = [probes.plain_engine(engine)] if engine else _agents(skill, _anew)
    agents.sort(key=lambda agent: bool(why_not_callable(skill, agent)))
    agent, obstacle = _best_agent(agents, environment, _anew)
    advice = [*filter(None, [obstacle, why_not_callable(skill, agent)])]
    if agent.capabilities.has_tools and not (sandbox or environment.isolated):
        advice.append("No sandbox that isolates works here, and --baseline needs one. `skilled doctor` says why.")
    return Choice(agent, environment, advice)


def completed(overrides: Overrides, skill: Path, once: Once = _anew, has_other_actors: bool = False) -> Overrides:
    """The overrides with an engine and a sandbox that work here, for tests that name neither.

    Their author never chose the bare host, so only the user may, unless nothing can act there. With
    `has_other_actors`, an agent or a judge may run that the overrides do not name.
    """
    chosen = overrides
    if not chosen.sandbox:
        environment = once(("safest sandbox", chosen.image), lambda: _safest(overrides.image))
        if not environment and (has_other_actors or _may_use_tools(chosen)):
            raise SkilledError(
                "an evals.json names no sandbox, and none that isolates works here (`skilled doctor` says why). "
                f"Choose one with --sandbox. `--sandbox {HOST}` runs the agent directly on this machine."
            )
        chosen = chosen.model_copy(update={"sandbox": environment.type if environment else HOST})
    environment = probes.plain_environment(str(chosen.sandbox), chosen.image)
    engine = chosen.engine or _best_agent(_agents(skill, once), environment, once)[0].name
    return chosen.model_copy(update={"engine": engine, "image": environment.image})


def placeholder_choice(overrides: Overrides, once: Once = _anew) -> Overrides:
    """The overrides with any engine and sandbox, for reading tests that will not be run."""
    environments = once("plain sandboxes", lambda: list(probes.each_plain("sandboxes", probes.plain_environment)))
    environment = max(environments, key=lambda each: each.isolated)
    sandbox = {} if overrides.sandbox else {"sandbox": environment.type, "image": overrides.image or environment.image}
    return overrides.replace(engine=overrides.engine or _agents(Path(), once)[0].name, **sandbox)


def _may_use_tools(overrides: Overrides) -> bool:
    names = (overrides.engine, overrides.judge_engine or overrides.engine)
    return any(not isinstance(name, str) or probes.plain_engine(name).capabilities.has_tools for name in names)


def _safest(image: str | None) -> Environment | None:
    for environment in probes.working_sandboxes():
        if not environment.isolated:
            break
        if environment.image or not image:
            return probes.plain_environment(environment.type, image)
    return None


def _agents(skill: Path, once: Once) -> list[Engine]:
    """The engines that need no settings, starting with the one in whose folder the Skill lies.

    One with no tools is never chosen for the user, since it tests only a Skill's text.
    """
    engines = once("plain engines", lambda: list(probes.each_plain("engines", probes.plain_engine)))
    agents = [engine for engine in engines if engine.capabilities.has_tools]
    return sorted(agents, key=lambda agent: not skill.match(agent.skill_folder("*")))


def _best_agent(agents: list[Engine], environment: Environment, once: Once) -> tuple[Engine, str | None]:
    """The first that is ready, or else the first that is installed, with what it lacks."""
    installed = [agent for agent in agents if not once(("lacks", agent.name), partial(probes.missing_programs, agent))]
    if environment.image:
        # A run installs the agent in the image, so a credential is all that can be looked for now.
        return max(
            installed or agents, key=lambda agent: once(("has a credential", agent.name), lambda: bool(agent.secrets()))
        ), None
    if not installed:
        lacks = "".join(f"\n  {agent.name}: {probes.missing_programs(agent)}" for agent in agents)
        return agents[0], f"No agent is installed yet.{lacks}"
    obstacles = []
    for agent in installed:
        if not (obstacle := once(("obstacle", agent.name, environment.type), partial(_obstacle, agent, environment))):
            return agent, None
        obstacles.append(obstacle)
    return installed[0], obstacles[0]


def _obstacle(agent: Engine, environment: Environment) -> str | None:
    try:
        probes.try_engine(Setup(environment, agent))
    except SkilledError as error:
        return str(error)
    return None
