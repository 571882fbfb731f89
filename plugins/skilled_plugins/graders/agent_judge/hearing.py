"""Putting the question to the judge's engine, with one chance to correct an unusable reply."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from skilled.contract.evidence import FaultError
from skilled.contract.usage import Usage, total
from skilled.plugin.engine import Engine, Session, Task
from skilled.plugin.grader import GraderError
from skilled.plugin.sandbox import Sandbox
from skilled.run.grading import as_fault
from skilled_plugins.graders.agent_judge.prompt import ANSWER
from skilled_plugins.graders.agent_judge.verdict import SCHEMA, Verdict, read_verdicts

MAX_TURNS = 30


@dataclass
class Hearing:
    engine: Engine
    case_id: str
    skill_folders: Mapping[str, str]
    timeout: float
    usage: Usage | None = None
    warnings: list[str] = field(default_factory=list)

    def hold(self, room: AbstractContextManager[Sandbox], prompt: str, criteria: int) -> list[Verdict]:
        """Whatever goes wrong, the error carries what had been spent."""
        try:
            with room as sandbox:
                return self._verdicts(sandbox, prompt, criteria)
        except Exception as error:
            fault = as_fault(error)
            raise GraderError(f"the judge failed: {fault.message}", fault.cause, self.usage) from error

    def _verdicts(self, sandbox: Sandbox, prompt: str, criteria: int) -> list[Verdict]:
        remembers = self.engine.capabilities.multi_turn
        task = Task(
            self.case_id,
            max_turns=MAX_TURNS,
            skill_folders=self.skill_folders,
            multi_turn=remembers,
            output_schema=SCHEMA,
        )
        session = self.engine.start(sandbox, task)
        reply = self._ask(session, prompt)
        try:
            return read_verdicts(reply, criteria, prompt)
        except ValueError as error:
            correction = f"Your last reply could not be used: {error}. {ANSWER}"
        if remembers:
            reply = self._ask(session, correction)
        else:
            reply = self._ask(self.engine.start(sandbox, task), f"{prompt}\n\n{correction}")
        try:
            return read_verdicts(reply, criteria, prompt)
        except ValueError as error:
            raise FaultError("infrastructure", f"its reply was unusable, also after a correction: {error}") from None

    def _ask(self, session: Session, message: str) -> str:
        spent, self.usage = self.usage, total([self.usage, Usage()])  # Stands if the engine raises.
        reply = session.send(message, self.timeout)
        self.usage = total([spent, reply.usage])
        self.warnings += [said for each in reply.warnings if (said := f"the judge: {each}") not in self.warnings]
        if reply.fault:
            raise FaultError(reply.fault.cause, reply.fault.message)
        return reply.final_message
