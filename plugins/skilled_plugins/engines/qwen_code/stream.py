"""Reading Qwen Code's `stream-json` events."""

import re

from skilled.contract.evidence import Cause, ToolCall
from skilled.contract.usage import Usage
from skilled_plugins.engines.agent_cli.message_stream import MessageStream
from skilled_plugins.engines.agent_cli.turn import Event, Turn
from skilled_plugins.provider_errors import cause_of

_NO_CONNECTION = re.compile(r"Connection error|fetch failed|ECONN|ENOTFOUND|EAI_AGAIN")
_API_ERROR = "[API Error: "
_EMPTY_REPLY = "ended with empty response"
_STATUS = re.compile(r"(?:^|\[API Error: |status(?: code)?:? |\"code\": ?)([345]\d\d)\b")
_AGENTS_OWN = ("max_tokens", "loop_detected", "prompt_too_long", "session_token_limit", "user_prompt_blocked")
FIRST_DELAY_SECONDS = 2.4
"""More than the CLI waits when the provider asks for nothing. It doubles with each attempt."""


class QwenStream(MessageStream):
    """Reads the events of one turn into a `Turn`. They name the model that was asked for, so none is noted here."""

    tool_names = {  # noqa: RUF012
        "run_shell_command": "Bash",
        "read_file": "Read",
        "grep_search": "Grep",
        "skill": "Skill",
        "todo_write": "TodoWrite",
        "tool_search": "ToolSearch",
        "structured_output": "StructuredOutput",
    }

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._replies: dict[str | None, str] = {}
        """The reply that each agent is in the middle of. Its parts come as events with ids of their own."""
        self._background: set[str] = set()
        self._is_answer_refused = False

    def _init(self, event: Event) -> None:
        self._totals = []
        self.turn.version = event.get("qwen_code_version")
        states = {server["name"]: server["status"] for server in event.get("mcp_servers", ())}
        for server in self.turn.task.mcp_servers:
            if (state := states.get(server.name, "turned off")) != "connected":
                self.turn.fail("setup", f"the MCP server '{server.name}' did not start ({state})")

    def _notice(self, event: Event) -> None:
        match event["subtype"]:
            case "task_started":
                self._background.add(event["data"]["task_id"])
            case "task_notification":
                self._background.discard(event["data"]["task_id"])
            case "retry":
                self._last_speaker = None  # What it has said so far is either dropped or said again in full.
                if attempt := event["data"].get("attempt"):
                    self._retry(attempt, event["data"]["delayMs"] / 1000)

    def _retry(self, attempt: int, delay: float) -> None:
        """The event does not give the error, which is read from the records afterwards."""
        self.turn.retrying(attempt, 503, "a request to the model failed")
        self.turn.waiting(attempt, delay, is_asked=delay > FIRST_DELAY_SECONDS * 2 ** (attempt - 1))

    def _assistant(self, event: Event) -> None:
        message, parent = event["message"], event.get("parent_tool_use_id")
        blocks = message["content"]
        if any(block.get("text", "").startswith(_API_ERROR) for block in blocks):
            return
        super()._assistant(event | {"message": message | {"id": self._replies.setdefault(parent, message["id"])}})
        if not parent and message.get("stop_reason") == "tool_use":
            self.turn.skill.end_call()  # A step's calls come together, so a trigger test need not wait for more.
        if not (parent or self._is_answer_refused):
            # The result comes only once every background command has ended.
            has_answered = not self._calls and any(block["type"] == "text" for block in blocks)
            self.turn.finished = self.turn.lingers = has_answered and bool(self._background)

    def _count(self, message: Event, main: bool) -> None:
        super()._count(message | {"model": None}, main)

    def _request_usage(self, counts: Event) -> Usage:
        return usage_of(*(counts.get(f"{name}_tokens") for name in ("input", "cache_read_input", "output", "total")))

    def _begin_call(self, call: ToolCall, request: str | None) -> None:
        """The model reaches MCP tools, and others that it has to look up first, through `tool_call`."""
        inner = call.arguments if call.name == "tool_call" and isinstance(call.arguments, dict) else {}
        if isinstance(name := inner.get("name"), str):
            call = ToolCall(id=call.id, name=name, arguments=inner.get("arguments", {}))
        super()._begin_call(call, request)

    def _end_call(self, call_id: str, output: str, failed: bool) -> None:
        """The CLI would ask again for as long as a judge's JSON does not fit. That is for the grader to decide."""
        if failed and call_id in self._calls and self._calls[call_id].name == "StructuredOutput":
            self.turn.finished = self.turn.would_go_on = self._is_answer_refused = True
        super()._end_call(call_id, output, failed)

    def _user(self, event: Event) -> None:
        self._replies.pop(event.get("parent_tool_use_id"), None)
        super()._user(event)

    def _result(self, event: Event) -> None:
        turn, reason = self.turn, event.get("terminal_reason")
        error = (event.get("error") or {}).get("message") or str(reason or event["subtype"])
        if event.get("is_error") and not reason and not event.get("duration_ms") and (self._calls or self._background):
            self._subagent_result(error)
            return
        if reason == "cancelled" or (self._is_answer_refused and event.get("is_error")):
            return
        turn.finished, turn.lingers, self._all_counted = True, False, True
        self._totals = [self._request_usage(event["usage"])]  # With subagents, errands and earlier turns.
        turn.denied += [
            self.tool_names.get(each["tool_name"], each["tool_name"]) for each in event["permission_denials"]
        ]
        if reason == "model_refusal":
            turn.fail("infrastructure", "the provider's safety filter stopped a reply")
        elif reason == "max_turns" or self._turns.is_over:
            turn.fail_at_turn_limit()
        elif reason in _AGENTS_OWN:
            turn.fail("agent", error)
        elif reason == "api_error":
            turn.fail(self._cause(error), error)
        elif event.get("is_error") and reason != "structured_output_missing":
            turn.fail("crash" if turn.answered else "setup", error)

    def _subagent_result(self, error: str) -> None:
        """A subagent may also have given up by itself."""
        if _STATUS.search(error) or _NO_CONNECTION.search(error):
            self.turn.subagent_failed(self._cause(error), error)

    def _cause(self, error: str) -> Cause:
        if _EMPTY_REPLY in error:  # The provider is up, and may well answer other prompts.
            return "infrastructure"
        status = _STATUS.search(error)
        return cause_of(status and int(status[1]), error, self.turn.answered)


def usage_of(read: int | None, cached: int | None, written: int | None, in_all: int | None) -> Usage:
    """The count of what was read includes the cache. A provider may give no counts."""
    if not (read or written):
        return Usage()
    # Some protocols count thinking apart from the output, and all count it in the total.
    written = max(written or 0, (in_all or 0) - (read or 0))
    fresh = max((read or 0) - (cached or 0), 0)
    return Usage(status="reported", input_tokens=fresh, output_tokens=written, cache_read_tokens=cached or 0)
