"""Putting the question to the judge's engine, with one chance to correct an unusable reply."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from skilled.contract.evidence import FaultError, as_fault
from skilled.contract.file import SentPicture
from skilled.contract.usage import Usage, total
from skilled.plugin import Engine, GraderError, Sandbox, Session, Task
from skilled.plugin.pause import current_pause
from skilled_plugins.graders.agent_judge.prompt import ANSWER, CORRECTION, MAY_BE_UNDECIDED
from skilled_plugins.graders.agent_judge.quotes import VerdictLikeTexts
from skilled_plugins.graders.agent_judge.verdict import (
    SCHEMA,
    CriterionVerdict,
    Undecided,
    exact_schema,
    read_verdicts,
)

MAX_TURNS = 30


@dataclass
class JudgeSession:
    """One conversation with the judge's engine, and what it cost."""

    engine: Engine
    case_id: str
    skill_folders: Mapping[str, str]
    timeout: float
    work: VerdictLikeTexts
    pictures: Sequence[SentPicture] = ()
    sees_all: bool = True
    """False if some of the work is out of its reach. It may then say that it cannot decide."""
    usage: Usage | None = None
    model: str | None = None
    warnings: list[str] = field(default_factory=list)

    def hold(self, room: AbstractContextManager[Sandbox], prompt: str, criteria: int) -> list[CriterionVerdict]:
        """Whatever goes wrong, the error carries what had been spent."""
        from skilled.run.executor import AbsentSandbox  # Reading a suite needs none of the runtime.

        try:
            with room if self.engine.capabilities.has_tools else nullcontext(AbsentSandbox()) as sandbox:
                return self._verdicts(sandbox, self._with_caution(prompt), criteria)
        except Exception as error:
            fault = as_fault(error)
            advice = " (--judge-engine and --judge-model choose another judge)" if fault.cause == "setup" else ""
            raise GraderError(
                f"the judge failed: {fault.message}{advice}", fault.cause, self.usage, fault.retry_after_seconds
            ) from error

    def _verdicts(self, sandbox: Sandbox, prompt: str, criteria: int) -> list[CriterionVerdict]:
        remembers = self.engine.capabilities.multi_turn
        task = Task(
            self.case_id,
            max_turns=MAX_TURNS,
            skill_folders=self.skill_folders,
            multi_turn=remembers,
            output_schema=SCHEMA if self.engine.capabilities.has_tools else exact_schema(criteria, not self.sees_all),
            pictures=self.pictures,
        )
        session = self.engine.start(sandbox, task)
        reply = self._ask(session, prompt)
        try:
            return self._read(reply, criteria)
        except ValueError as error:
            password = f"ANSWER-{os.urandom(8).hex()}"  # Made after the agent has gone, so that it cannot know it.
            correction = CORRECTION.format(error=error, answer=self._with_caution(ANSWER), password=password)
        if remembers:
            reply = self._ask(session, correction)
        else:
            reply = self._ask(self.engine.start(sandbox, task), f"{prompt}\n\n{correction}")
        try:
            return self._read(reply, criteria, password)
        except ValueError as error:
            raise FaultError("infrastructure", f"its reply was unusable, also after a correction: {error}") from None

    def _with_caution(self, text: str) -> str:
        return text if self.sees_all else f"{text}\n{MAY_BE_UNDECIDED}"

    def _read(self, reply: str, criteria: int, password: str | None = None) -> list[CriterionVerdict]:
        try:
            return read_verdicts(reply, criteria, self.work, password)
        except Undecided as undecided:
            if self.sees_all:
                raise
            lack = f"it was not sent what it needs for criterion {undecided.criterion}"
            raise FaultError("infrastructure", f"{lack}: {undecided.evidence}") from None

    def _ask(self, session: Session, message: str) -> str:
        current_pause().sit_out()
        spent, self.usage = self.usage, total([self.usage, Usage()])  # Stands if the engine raises.
        reply = session.send(message, self.timeout)
        self.usage, self.model = total([spent, reply.usage]), reply.model or self.model
        self.warnings += [said for each in reply.warnings if (said := f"the judge: {each}") not in self.warnings]
        if reply.fault:
            current_pause().extend(reply.fault.retry_after_seconds or 0)  # The next judge of a panel waits too.
            raise FaultError(reply.fault.cause, reply.fault.message, reply.fault.retry_after_seconds)
        return reply.final_message
