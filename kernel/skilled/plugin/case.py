"""A case with the suite's defaults applied and its files read: all that a trial needs to know of it."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from skilled.contract.evidence import Evidence, Fault
from skilled.contract.fingerprints import file_parts
from skilled.contract.identity import digest
from skilled.contract.scoring import rubric_id
from skilled.contract.tree import Tree
from skilled.plugin.block import Block, Many
from skilled.plugin.expect import NO_GATES, Expect
from skilled.plugin.grader import Grader
from skilled.plugin.mcp import McpServer
from skilled.plugin.turns import MAX_EXCHANGES, UserMessage

if TYPE_CHECKING:
    from skilled.contract.sample import Sample

_SHUT_DOWN = (129, 143)  # SIGHUP and SIGTERM, which skilled never sends: a reboot, or a CI job being ended.
_KILLS = re.compile(r"(?:\b|\\n)(?:p?kill|killall|killpg)\b")


@dataclass(frozen=True)
class Checks:
    """How a case is graded: its gates and judges, or else whether the Skill should activate."""

    expect: Expect = NO_GATES
    judges: tuple[Grader, ...] = ()
    is_panel: bool = False
    should_trigger: bool | None = None
    also_any: tuple[str, ...] = ()
    """The suite's `must_contain_any`, which holds as well as the case's own."""
    step: range | None = None
    """When grading goes in steps, the places of the judges to ask now. Those before them have been asked."""
    needs_work: bool = True
    """False to learn what the judges alone say of an agent that did nothing."""

    @property
    def rubric_id(self) -> str:
        if self.judges and not self.is_panel:
            return self.judges[0].rubric_id
        return rubric_id([self.should_trigger, {judge.id: judge.rubric_id for judge in self.judges}])

    @property
    def asks_exit_code(self) -> bool:
        return self.expect.exit_code is not None or any(judge.asks_exit_code for judge in self.judges)

    @property
    def accepts_silence(self) -> bool:
        """Whether a check plainly asks for an empty reply."""
        golden = self.expect.golden_file
        return bool(golden and not golden.data.strip()) or any(judge.accepts_silence for judge in self.judges)

    @property
    def fingerprint(self) -> str:
        gates = self.expect.model_dump(mode="json", exclude_defaults=True)
        helpers = sorted(filter(None, (judge.helpers_id for judge in self.judges)))
        return digest([gates, self.also_any, self.rubric_id, *helpers])

    def fault_in(self, evidence: Evidence) -> Fault | None:
        """The fault that keeps a trial from being graded, if there is one."""
        fault = evidence.fault
        if fault and fault.cause == "crash" and self.asks_exit_code:
            return None
        if fault and fault.cause == "crash" and evidence.exit_code in _SHUT_DOWN and not _was_killing(evidence):
            return Fault(cause="infrastructure", message=f"it was told to stop from outside: {fault.message}")
        if self.should_trigger is None:
            return fault
        if evidence.skill_activation in ("loaded", "failed"):
            return None
        # A probe that was cut short is unmeasured, never "did not trigger".
        if fault and fault.kind == "infrastructure":
            return fault
        if evidence.skill_activation == "unknown" or (fault and fault.cause != "turn_limit"):
            reason = fault.message if fault else "the agent did not report whether it used the Skill"
            return Fault(cause="infrastructure", message=f"activation was not measured: {reason}")
        return None


def _was_killing(evidence: Evidence) -> bool:
    """Whether a command of the agent's last step sends signals. An exit code does not tell who sent one."""
    messages = reversed(evidence.transcript)
    step = takewhile(lambda each: each.tool_call, dropwhile(lambda each: not each.tool_call, messages))
    return any(_KILLS.search(str(each.tool_call.arguments)) for each in step if each.tool_call)


@dataclass(frozen=True, kw_only=True)
class Case:
    """One test of a Skill: what the user says, the files that the agent starts with, and how its work is graded."""

    id: str
    turns: tuple[UserMessage, ...]
    checks: Checks
    title: str = ""
    scenario: str | None = None
    """Who the simulated user is, and what they want."""
    inputs: Tree = field(default_factory=Tree)
    input_parts: dict[str, str] | None = None
    """The fingerprint of `inputs`. By default it has a part for each file."""
    timeout_seconds: float = 300.0
    max_turns: int = 50
    mcp_servers: tuple[McpServer, ...] = ()
    collect_artifacts: tuple[str, ...] = ()
    file: Path | None = None
    max_exchanges: int = MAX_EXCHANGES
    """The most messages in an open-ended conversation: `max_turns`, where the suite sets it."""
    samples: "tuple[Sample, ...]" = ()
    """Work that is known to be good or bad. No trial uses it."""
    tags: tuple[str, ...] = ()
    max_cost: float | None = None
    """See `Task.max_cost`. No suite sets it."""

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
        inputs = file_parts(self.inputs) if self.input_parts is None else self.input_parts
        return {name: digest(value) for name, value in parts.items()} | inputs


class RetryPolicy(Block):
    """The `retry_policy` block: when a trial that ended in an error is run again."""

    max_retries: Annotated[int, Field(ge=0, le=100)] = 0
    retry_on: Many[Literal["timeout", "error"]] = ("timeout", "error")
    backoff_seconds: Many[Annotated[float, Field(ge=0, le=3600)]] = (2, 8, 20)
    """The pauses after a rate limit or an outage. When they run out, the run stops."""

    def allows_retry(self, fault: Fault, evidence: Evidence) -> bool:
        used = sum(attempt.error_cause not in ("outage", "setup", "interrupted") for attempt in evidence.attempts)
        return ("timeout" if fault.cause == "timeout" else "error") in self.retry_on and used < self.max_retries

    def needs_agent(self, evidence: Evidence, checks: Checks) -> bool:
        """For a resume: whether a stored trial is missing data, or was stopped with retries left."""
        fault = checks.fault_in(evidence)
        return bool(fault and (fault.kind == "infrastructure" or self.allows_retry(fault, evidence)))
