"""Taking an agent through a case's turns."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from skilled.contract.evidence import Evidence, Fault, FaultError, Message, TurnResult
from skilled.contract.json_text import value_as_text
from skilled.contract.text_checks import text_mismatch
from skilled.contract.usage import Usage, total
from skilled.plugin.block import regex, search
from skilled.plugin.case import Case
from skilled.plugin.engine import Reply, Session
from skilled.plugin.output import MAX_REPLY_CHARACTERS
from skilled.plugin.pause import current_pause
from skilled.plugin.simulator import Simulator
from skilled.plugin.turns import VARIABLE, Capture, UserMessage

KEPT_CHARACTERS = 8000
_LAST_WORD = re.compile(r"(?<!\S)\S*\Z")
_SURENESS = ("not_used", "unknown", "failed", "loaded")
_FENCED = re.compile(r"```(?:json)?[^\S\n]*\n(.*?)```", re.DOTALL)


@dataclass
class Conversation:
    """The turns of one trial. It fills in `evidence` as it goes, so that what was spent is always on record."""

    case: Case
    session: Session
    simulator: Simulator | None
    evidence: Evidence
    _variables: dict[str, str] = field(default_factory=dict)

    def pass_over(self, turns: Sequence[UserMessage]) -> None:
        """Record the turns that go to the agent together with the last one, and get no reply of their own."""
        for turn in turns:
            self._open(turn.text).status = "completed"

    def _open(self, message: str) -> TurnResult:
        result = TurnResult(turn_number=len(self.evidence.turn_results) + 1, content=message, status="error")
        self.evidence.turn_results.append(result)
        self.evidence.transcript.append(Message(role="user", content=message, turn=result.turn_number))
        return result

    def hold(self) -> None:
        results = self.evidence.turn_results
        try:
            going = all(self._take(turn, self._message(turn)) for turn in self.case.turns[len(results) :])
            while going and self.case.is_open_ended and len(results) < self.case.max_exchanges:
                message = self._simulate(None)
                going = message is not None and self._take(UserMessage(content=message), message)
        finally:
            for number, turn in enumerate(self.case.turns[len(results) :], len(results) + 1):
                reason = "the conversation had ended"
                results.append(TurnResult(turn_number=number, content=turn.text, status="skipped", reason=reason))

    def _message(self, turn: UserMessage) -> str:
        text = VARIABLE.sub(lambda match: self._variables.get(match[1], match[0]), turn.text)
        if turn.content:
            return text
        if message := self._simulate(text):
            return message
        raise FaultError("infrastructure", "the simulated user gave no message")

    def _simulate(self, instruction: str | None) -> str | None:
        assert self.simulator, "loading the suite checks this"
        current_pause().sit_out()
        said = self.simulator.respond(self.evidence.turn_results, self.case.scenario, instruction)
        self.evidence.simulator_usage = total([self.evidence.simulator_usage, said.usage])
        return said.message or None

    def _take(self, turn: UserMessage, message: str) -> bool:
        """Whether the conversation may go on."""
        evidence, result = self.evidence, self._open(message)
        result.response = self._send(message, turn, result.turn_number).final_message
        if evidence.fault:
            result.reason = evidence.fault.message
            return False
        rule = turn.post_condition
        if rule and (
            fault := text_mismatch(result.response, rule.must_contain_all, rule.must_contain_any, rule.must_not_contain)
        ):
            result.status, result.reason = "failed", f"the response to turn {result.turn_number} {fault}"
            evidence.broken_post_condition = result.reason if rule.on_fail == "fail" else None
            return False
        for capture in turn.capture:
            if (value := captured(capture, result.response)) is None:
                result.reason = f"nothing in the response to turn {result.turn_number} matches '{capture.variable}'"
                evidence.fault = Fault(cause="agent", message=result.reason)
                return False
            self._variables[capture.variable] = value
        result.status = "completed"
        return True

    def _send(self, message: str, turn: UserMessage, number: int) -> Reply:
        evidence, limit = self.evidence, self.case.timeout_seconds
        left = limit - evidence.duration_ms / 1000
        if left <= 0:
            raise FaultError("timeout", f"the agent did not finish within {limit:g} s")
        current_pause().sit_out()
        spent, started, waited = evidence.usage, time.monotonic(), 0.0
        evidence.usage = total([spent, Usage()])  # Stands if the engine raises.
        evidence.first_sent_at, evidence.last_reply_at = evidence.first_sent_at or time.time(), None
        try:
            reply = _within_limit(self.session.send(message, min(left, turn.timeout_seconds or left)))
            waited = reply.waited_seconds
        except FaultError as error:
            # The agent's own failure still leaves a workspace worth keeping.
            reply = Reply(fault=error.fault)
        finally:
            evidence.duration_ms += round(max(time.monotonic() - started - waited, 0) * 1000)
            evidence.last_reply_at = time.time()
        evidence.usage = total([spent, reply.usage])
        _add(evidence, reply, number, is_first=spent is None)
        return reply


def _within_limit(reply: Reply) -> Reply:
    """A reply that is too long is the agent's error, and only its start is kept."""
    longest = max(len(text or "") for text in (reply.final_message, *(each.content for each in reply.transcript)))
    if longest <= MAX_REPLY_CHARACTERS:
        return reply
    message = f"the agent's reply is over the limit of {MAX_REPLY_CHARACTERS:,} characters"
    is_missing = reply.fault and reply.fault.kind == "infrastructure"
    return replace(
        reply,
        final_message=_start_of(reply.final_message),
        transcript=[
            each.model_copy(update={"content": each.content and _start_of(each.content)}) for each in reply.transcript
        ],
        fault=reply.fault if is_missing else Fault(cause="agent", message=message),
    )


def _start_of(text: str) -> str:
    """Cut between words, since half of a credential would not be recognised and removed."""
    if len(text) <= KEPT_CHARACTERS:
        return text
    return _LAST_WORD.sub("", text[:KEPT_CHARACTERS]) + "\n[the rest was not kept]"


def _add(evidence: Evidence, reply: Reply, number: int, is_first: bool) -> None:
    messages = reply.transcript or [Message(role="assistant", content=reply.final_message)]
    evidence.transcript += [
        each if each.turn == number else each.model_copy(update={"turn": number}) for each in messages
    ]
    evidence.lacks_transcript = not reply.transcript and (is_first or evidence.lacks_transcript)
    evidence.final_message, evidence.exit_code, evidence.stderr = reply.final_message, reply.exit_code, reply.stderr
    evidence.fault = reply.fault
    evidence.observed_model = reply.model or evidence.observed_model
    evidence.models_used = list(dict.fromkeys(filter(None, [*evidence.models_used, reply.model, *reply.models_used])))
    evidence.observed_version = reply.version or evidence.observed_version
    earlier = "not_used" if is_first else evidence.skill_activation
    evidence.skill_activation = max(earlier, reply.activation, key=_SURENESS.index)
    if reply.skills_chosen is not None:
        evidence.skills_chosen = {**(evidence.skills_chosen or {}), **reply.skills_chosen}
    evidence.tool_times.update({(number, call_id): times for call_id, times in reply.tool_times.items()})
    evidence.turns += reply.turns
    evidence.denied_tools += reply.denied_tools
    evidence.warnings += [warning for warning in reply.warnings if warning not in evidence.warnings]
    evidence.artifacts.update(reply.artifacts.under("artifacts"))


def captured(capture: Capture, response: str) -> str | None:
    if capture.pattern:
        pattern = regex(capture.pattern)
        match = pattern.search(response) or search(capture.pattern, response)
        return (match.group(pattern.groupindex.get("value", 1)) or None) if match else None
    from skilled.plugin.json_path import select

    braces = response[response.find("{") : response.rfind("}") + 1]
    for candidate in (response, *_FENCED.findall(response), braces):
        try:
            data = json.loads(candidate)
        except (ValueError, RecursionError):
            continue
        if isinstance(data, dict | list) and (found := select(capture.jsonpath or "$", data, strict=False)):
            _, value = found[0]
            return value_as_text(value)
    return None
