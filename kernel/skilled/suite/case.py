"""A case with the suite's defaults applied and its files read: all that a trial needs to know of it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skilled.contract.identity import digest
from skilled.contract.scoring import rubric_id
from skilled.contract.tree import Tree
from skilled.plugin.grader import Grader
from skilled.plugin.mcp import McpServer
from skilled.suite.schema import CaseFile, EvalFile, Expect
from skilled.suite.turns import Turn

NO_GATES = Expect()
MAX_EXCHANGES = 12


@dataclass(frozen=True)
class Checks:
    expect: Expect = NO_GATES
    judges: tuple[Grader, ...] = ()
    is_panel: bool = False
    should_trigger: bool | None = None
    also_any: tuple[str, ...] = ()
    """The suite's `must_contain_any`, which holds as well as the case's own."""
    step: range | None = None
    """When grading goes in steps, the places of the judges to ask now. Those before them have been asked."""

    @property
    def rubric_id(self) -> str:
        if self.judges and not self.is_panel:
            return self.judges[0].rubric_id
        return rubric_id([self.should_trigger, {judge.id: judge.rubric_id for judge in self.judges}])

    @property
    def asks_exit_code(self) -> bool:
        return self.expect.exit_code is not None or any(judge.asks_exit_code for judge in self.judges)

    @property
    def fingerprint(self) -> str:
        gates = self.expect.model_dump(mode="json", exclude_defaults=True)
        helpers = sorted(filter(None, (judge.helpers_id for judge in self.judges)))
        return digest([gates, self.also_any, self.rubric_id, *helpers])


@dataclass(frozen=True)
class Case:
    id: str
    title: str
    turns: tuple[Turn, ...]
    scenario: str | None
    inputs: Tree
    input_parts: dict[str, str]
    timeout_seconds: float
    max_turns: int
    mcp_servers: tuple[McpServer, ...]
    collect_artifacts: tuple[str, ...]
    checks: Checks
    file: Path | None = None
    max_exchanges: int = MAX_EXCHANGES
    """The most messages in an open-ended conversation: `max_turns`, where the suite sets it."""

    @property
    def prompt(self) -> str:
        return "\n\n".join(turn.text for turn in self.turns)

    @property
    def needs_simulator(self) -> bool:
        return bool(self.scenario) or any(turn.respond for turn in self.turns)

    @property
    def is_open_ended(self) -> bool:
        """Whether the simulated user goes on after the prompt until it is done."""
        return bool(self.scenario) and len(self.turns) == 1

    @property
    def is_multi_turn(self) -> bool:
        return self.is_open_ended or len(self.turns) > 1

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        """All that can change what the agent does. The checks cannot, and have their own."""
        turns = [turn.model_dump(mode="json", exclude_defaults=True) for turn in self.turns]
        parts = {"prompt": [turns, self.scenario], "limits": [self.timeout_seconds, self.max_turns]}
        if self.is_open_ended and self.max_exchanges != self.max_turns:
            parts["limits"] = [self.timeout_seconds, self.max_turns, self.max_exchanges]
        if self.mcp_servers:
            parts["mcp"] = [server.model_dump(mode="json", exclude_defaults=True) for server in self.mcp_servers]
        if self.checks.should_trigger is not None:
            parts["trigger test"] = []
        return {name: digest(value) for name, value in parts.items()} | self.input_parts


def resolve_case(case_id: str, file: Path, written: CaseFile, suite: EvalFile, inputs: Tree) -> Case:
    defaults = suite.cases.defaults
    servers = (*suite.mcp.servers, *(written.mcp.servers if written.mcp else ()))
    max_turns = written.constraints.max_turns or defaults.max_turns
    is_limit_set = written.constraints.max_turns or "max_turns" in defaults.model_fields_set
    return Case(
        id=case_id,
        title=written.title,
        turns=written.input.turns or (Turn(content=written.input.prompt),),
        scenario=written.user_simulator.scenario if written.user_simulator else None,
        inputs=inputs,
        input_parts=written.context.fingerprint,
        timeout_seconds=written.constraints.timeout_seconds or defaults.timeout_seconds,
        max_turns=max_turns,
        max_exchanges=max_turns if is_limit_set else MAX_EXCHANGES,
        mcp_servers=tuple({server.name: server for server in servers}.values()),
        collect_artifacts=(*defaults.collect_artifacts, *written.collect_artifacts),
        checks=_checks(written, suite),
        file=file,
    )


def _checks(written: CaseFile, suite: EvalFile) -> Checks:
    if written.should_trigger is not None:
        return Checks(should_trigger=written.should_trigger)
    judged = written if written.judge or written.judges else suite
    defaults = suite.cases.defaults.expect
    return Checks(
        expect=written.expect.over(defaults) if written.expect else defaults,
        judges=judged.judges or ((judged.judge,) if judged.judge else ()),
        is_panel=bool(judged.judges),
        also_any=defaults.must_contain_any if written.expect and written.expect.must_contain_any else (),
    )
