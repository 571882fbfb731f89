"""What a runner is started with, and what its checks find out. Both can be pickled."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from skilled.contract.report import WITH_SKILL
from skilled.plugin.engine import Applied, Engine
from skilled.plugin.mcp import McpServer
from skilled.plugin.sandbox import Environment, Program
from skilled.plugin.simulator import Simulator
from skilled.plugin.skill_layout import SkillLayout
from skilled.plugin.suite import Suite
from skilled.plugin.trial import Arm
from skilled.run.answers.hidden import hidden_paths
from skilled.run.redaction.finding import secrets_in_trees


@dataclass(frozen=True)
class Setup:
    """What all the trials on one engine and model share."""

    environment: Environment
    engine: Engine
    skill_name: str | None = None
    simulator: Simulator | None = None
    judge_engines: tuple[Engine, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()
    keep_workspace: bool = False
    hidden_paths: tuple[str, ...] = ()
    """Files and folders on the host that hold answers. Some may not exist."""
    skills: SkillLayout = field(default_factory=SkillLayout)
    """The Skills as they are now, for asking the agent beforehand whether it lists the one under test."""
    calls_agent: bool = True
    """False if all the work is stored already, so that only the judges need to work here."""
    judge_programs: tuple[Program, ...] = ()
    secrets_in_skill: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The credentials in the Skill's files as they are now, by label. A regrade's arm has only their markers."""

    @property
    def engines(self) -> tuple[Engine, ...]:
        return self.engine, *self.judge_engines

    def passed_variables(self) -> dict[str, str]:
        """Those of `pass_env` that are set on this machine."""
        return {name: os.environ[name] for name in self.environment.pass_env if name in os.environ}

    def programs(self) -> list[Program]:
        needed = [*(engine.programs() for engine in self.engines), *(server.programs() for server in self.mcp_servers)]
        return list(dict.fromkeys(program for programs in (*needed, self.judge_programs) for program in programs))

    @classmethod
    def of(
        cls,
        suite: Suite,
        keep_workspace: bool = False,
        output_dir: Path | None = None,
        iterations: int = 1,
        arm: Arm | None = None,
    ) -> "Setup":
        """For the engine of an arm; by default, that of the suite's first agent."""
        arm = arm or Arm.of(WITH_SKILL, "candidate", suite.agents[0])
        judges = [judge for case in suite.cases for judge in case.checks.judges]
        agents = (judge.agent for judge in judges)
        simulated = any(case.needs_simulator for case in suite.cases)
        return cls(
            environment=environment_of(suite, arm),
            engine=arm.engine,
            skill_name=suite.skill.name if suite.skill else None,
            simulator=suite.simulator if simulated else None,
            judge_engines=tuple({agent.model_dump_json(): agent for agent in agents if agent}.values()),
            mcp_servers=tuple({id(server): server for case in suite.cases for server in case.mcp_servers}.values()),
            judge_programs=tuple(dict.fromkeys(program for judge in judges for program in judge.programs())),
            secrets_in_skill=secrets_in_trees([suite.skill.files, suite.skill.shared] if suite.skill else []),
            keep_workspace=keep_workspace,
            skills=arm.skills if arm.engine.skill_listing else SkillLayout(),
            hidden_paths=() if suite.environment.isolated else hidden_paths(suite, output_dir, iterations),
        )


def environment_of(suite: Suite, arm: Arm) -> Environment:
    """An earlier version of the Skill is set up from its own requirements."""
    return suite.environment.for_version(suite.skill.files, arm.tested_skill) if suite.skill else suite.environment


@dataclass(frozen=True)
class Checked:
    """What the checks before a run found out."""

    applied: Applied
    environment_identity: str
    variables: Mapping[str, str] = field(default_factory=dict)
    """Fingerprint parts for the host variables that the suite hands in."""
