"""The values that travel to wherever trials run. All of them can be pickled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from skilled.contract.report import WITH_SKILL, WITHOUT_SKILL
from skilled.plugin.engine import Applied, Engine
from skilled.plugin.mcp import McpServer
from skilled.plugin.sandbox import Environment, Program
from skilled.plugin.simulator import Simulator
from skilled.run.answers.hidden import hidden_paths
from skilled.suite.case import Case
from skilled.suite.skill import Staging
from skilled.suite.suite import Suite

Key = tuple[int, str, str]


@dataclass(frozen=True)
class Trial:
    """A case, with one set of Skills. Its iteration, case id and slot identify it within a run."""

    case: Case
    skills: Staging
    slot: str = WITH_SKILL
    """Its folder below the case's: the configuration, unless a plan needs more than two."""
    iteration: int = 0
    """Counted from 0 within the run."""
    withheld: Staging | None = None
    """For a baseline trial: the Skills that its partner has. Graders may use them; the agent never gets them."""

    @property
    def key(self) -> Key:
        return self.iteration, self.case.id, self.slot

    @property
    def place(self) -> tuple[str, str]:
        return self.case.id, self.slot

    @property
    def configuration(self) -> str:
        return WITHOUT_SKILL if self.slot == WITHOUT_SKILL else WITH_SKILL


@dataclass(frozen=True)
class Setup:
    """What all of a run's trials share."""

    environment: Environment
    engine: Engine
    skill_name: str | None = None
    simulator: Simulator | None = None
    judge_engines: tuple[Engine, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()
    keep_workspace: bool = False
    hidden_paths: tuple[str, ...] = ()
    """Files and folders on the host that hold answers. Some may not exist."""
    skills: Staging = field(default_factory=Staging)
    """The Skills as they are now, for asking the agent beforehand whether it lists the one under test."""

    @property
    def engines(self) -> tuple[Engine, ...]:
        return self.engine, *self.judge_engines

    def programs(self) -> list[Program]:
        needed = [*(engine.programs() for engine in self.engines), *(server.programs() for server in self.mcp_servers)]
        return list(dict.fromkeys(program for programs in needed for program in programs))

    @classmethod
    def of(
        cls, suite: Suite, keep_workspace: bool = False, output_dir: Path | None = None, iterations: int = 1
    ) -> "Setup":
        agents = (judge.agent for case in suite.cases for judge in case.checks.judges)
        simulated = any(case.needs_simulator for case in suite.cases)
        return cls(
            environment=suite.settings.environment,
            engine=suite.settings.engine,
            skill_name=suite.skill.name if suite.skill else None,
            simulator=suite.settings.user_simulator if simulated else None,
            judge_engines=tuple({agent.model_dump_json(): agent for agent in agents if agent}.values()),
            mcp_servers=tuple({id(server): server for case in suite.cases for server in case.mcp_servers}.values()),
            keep_workspace=keep_workspace,
            skills=suite.staged(suite.skill) if suite.settings.engine.skill_listing else Staging(),
            hidden_paths=() if suite.settings.environment.isolated else hidden_paths(suite, output_dir, iterations),
        )


@dataclass(frozen=True)
class Checked:
    """What the checks before a run found out."""

    applied: Applied
    environment_identity: str
    variables: Mapping[str, str] = field(default_factory=dict)
    """Fingerprint parts for the host variables that the suite hands in."""
