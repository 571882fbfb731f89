"""Qwen Code's records of a conversation. Only they hold the model that answered, the tokens of a turn that was ended,
a subagent's waits, a Skill loaded as `/name`, and what a tool returned where the stream gives a summary."""

import re
from collections.abc import Iterator

from skilled.contract.usage import Usage, total
from skilled.plugin import Completed, Sandbox
from skilled_plugins.engines.agent_cli.records import events_with
from skilled_plugins.engines.agent_cli.turn import Event, Turn
from skilled_plugins.engines.qwen_code.stream import usage_of
from skilled_plugins.provider_errors import cause_of

FOLDER = ".qwen/projects"
_SKILL_BODY = re.compile(r"Base directory for this skill: (.*)")
_RESPONSE, _ERROR = "qwen-code.api_response", "qwen-code.api_error"
_SUMMED_UP = ("Read", "Grep", "glob", "list_directory", "web_fetch", "web_search")


class ChatRecords:
    """Reads, after each turn, what that turn added to the records."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._seen: set[str] = set()
        self.usage: Usage | None = None
        """That of the last turn, without the CLI's own errands, such as summing up a web page."""
        self.called: str | None = None
        """The Skill that the turn's prompt calls as `/name`."""

    def read(self, turn: Turn, done: Completed, timeout: float) -> None:
        self.usage = None
        try:
            records = sorted(self._new(), key=lambda record: record["timestamp"])
            events = [each["systemPayload"]["uiEvent"] for each in records if each.get("subtype") == "ui_telemetry"]
            self.usage = total(_note_responses(turn, events))
            _note_messages(turn, records, self.called)
            _explain_outage(turn, events)
            if done.ended == "timeout":
                _excuse_unseen_waits(turn, events, timeout)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            turn.fail("infrastructure", f"cannot read its records of the conversation ({error!r})")

    def check(self, streamed: Usage) -> Usage:
        """The stream's count is whole unless the records show more, or a request that had no counts."""
        recorded = self.usage or streamed
        usage = max(streamed, recorded, key=lambda each: each.tokens)
        if not usage.tokens:
            return Usage()
        is_whole = usage is streamed and streamed.status == recorded.status == "reported"
        return usage if is_whole else usage.model_copy(update={"status": "partial"})

    def _new(self) -> Iterator[Event]:
        for path, file in self._sandbox.get(f"{self._sandbox.home}/{FOLDER}"):
            if file.regular and path.endswith((".jsonl", ".telemetry.json")):
                for record in events_with(b'"uuid"', file.data):
                    if record["uuid"] not in self._seen:
                        self._seen.add(record["uuid"])
                        yield record


def _note_responses(turn: Turn, events: list[Event]) -> Iterator[Usage]:
    for event in events:
        if event["event.name"] != _RESPONSE:
            continue
        if not event["total_token_count"]:  # It broke off, and is recorded under the model that was asked for.
            yield Usage()
            continue
        if event.get("subagent_name"):
            turn.used(event["model"])
        elif "########" in event["prompt_id"]:  # Any other is one of the CLI's own errands.
            turn.served_by(event["model"])
        names = ("input", "cached_content", "output", "total")
        yield usage_of(*(event[f"{name}_token_count"] for name in names))


def _note_messages(turn: Turn, records: list[Event], called: str | None) -> None:
    outputs: dict[str, str] = {}
    for record in records:
        for part in record.get("message", {}).get("parts", ()):
            if result := part.get("functionResponse"):
                outputs[result.get("id")] = result["response"].get("output")
            elif called and record["type"] == "user" and (body := _SKILL_BODY.match(part.get("text", ""))):
                turn.skill.note_path(f"{body[1]}/SKILL.md")
    calls = {each.tool_call.id: each.tool_call for each in turn.transcript if each.tool_call}
    for number, message in enumerate(turn.transcript):
        result = message.tool_result
        if result and calls[result.call_id].name in _SUMMED_UP and (output := outputs.get(result.call_id)):
            result = result.model_copy(update={"content": output})
            turn.transcript[number] = message.model_copy(update={"tool_result": result})
            turn.skill.watch(calls[result.call_id], result)


def _explain_outage(turn: Turn, events: list[Event]) -> None:
    """Give the provider's own error to a turn that was ended while the CLI retried."""
    errors = [each for each in events if each["event.name"] == _ERROR]
    if not (errors and turn.last_outage):
        return
    status, message = errors[-1].get("status_code"), errors[-1]["error_message"]
    turn.last_outage = message if status or turn.answered else f"{turn.unreachable}: {message}"
    if (fault := turn.fault) and fault.cause == "outage":
        turn.fault = None
        turn.fail(cause_of(status, message, turn.answered), turn.last_outage, fault.retry_after_seconds)


def _excuse_unseen_waits(turn: Turn, events: list[Event], timeout: float) -> None:
    """Running out of time is an outage if waits that could not be added to the time took over a tenth of it."""
    starts = [each for each in events if each.get("phase") == "started"]
    ended = [each for each in events if each["event.name"] in (_RESPONSE, _ERROR)]
    has_counts = any(each.get("total_token_count") for each in ended)
    failed = {
        each["execution_id"]
        for each in ended
        if each["event.name"] == _ERROR or (has_counts and not each["total_token_count"])
    }
    end = min((each["startedAt"] for each in starts), default=0) + 1000 * (turn.waits.worked + turn.waits.passed)
    waited = 0.0
    for number, start in enumerate(starts, 1):
        if start["executionId"] in failed:
            retries = (each["startedAt"] for each in starts[number:] if each["promptId"] == start["promptId"])
            waited += next(retries, end) - start["startedAt"]
    if (unseen := waited / 1000 - turn.waits.seconds) > timeout / 10:
        turn.fail("outage", f"ran out of time after it waited {unseen:.0f} s for the model")
