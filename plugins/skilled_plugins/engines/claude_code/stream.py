"""Reading Claude Code's `stream-json` events."""

import json
import re

from skilled.contract.evidence import Cause, ToolCall
from skilled.contract.usage import Usage, total
from skilled_plugins.engines.agent_cli.faults import cause_of
from skilled_plugins.engines.agent_cli.turn import NOTHING_SPENT, Event, Turn, text_of

MAX_WAIT_MS = 30_000
_COMMAND = re.compile(r"<command-message>.*\n<command-name>(.*)</command-name>")
_SKILL_BODY = re.compile(r"Base directory for this skill: (.*)")
_CAUSES: dict[str, Cause] = {"billing_error": "setup", "invalid_request": "agent", "max_output_tokens": "agent"}


class Stream:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.session_id: str | None = None
        self._calls: dict[str, ToolCall] = {}
        self._requests: dict[str, Usage] = {}
        self._totals: list[Usage] = []
        self._all_counted = False
        self._error = ""
        self._background = False
        self._structured: str | None = None

    def read(self, event: Event) -> None:
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self._init(event)
            case "system", _:
                self._notice(event)
            case "assistant", _:
                self._assistant(event)
            case "user", _:
                self._user(event)
            case "result", _:
                self._result(event)

    def close(self) -> Usage:
        """Call once, when the CLI has ended. Returns what the turn consumed."""
        self.turn.final_message = self._structured or self.turn.final_message
        usage = total(self._totals) or total(self._requests.values()) or Usage()
        if self._all_counted:
            return usage
        return usage.model_copy(update={"status": "partial"}) if usage.tokens else Usage()

    def _init(self, event: Event) -> None:
        self.turn.started, self.turn.finished, self._all_counted = True, False, False
        self.session_id, self.turn.version = event.get("session_id"), event.get("claude_code_version")
        for server in event.get("mcp_servers", ()):
            if server["status"] not in ("connected", "pending"):
                self.turn.fail("setup", f"the MCP server '{server['name']}' did not start ({server['status']})")

    def _notice(self, event: Event) -> None:
        match event["subtype"]:
            case "api_retry":
                status = event.get("error_status")
                message = f"{event.get('error')} (HTTP {status})" if status else "no connection"
                self.turn.retrying(event["attempt"], status, message)
                if event["retry_delay_ms"] > MAX_WAIT_MS:
                    self.turn.fail("outage", message)
            case "permission_denied":
                self.turn.denied.append(event["tool_name"])
            case "background_tasks_changed":
                self._background = bool(event["tasks"])
            case "task_started":
                self.turn.started = True
                self._skill_body(event.get("prompt") or "")
            case "task_notification" if failure := event.get("failure"):
                self.turn.subagent_failed(_subagent_cause(failure), failure["message"])
            case str(subtype) if "fallback" in subtype:
                models = f"{event.get('original_model')} to {event.get('fallback_model')}"
                self.turn.warnings.append(f"Claude Code fell back from {models}")

    def _assistant(self, event: Event) -> None:
        message, main = event["message"], not event.get("parent_tool_use_id")
        if event.get("error"):
            self._error = event["error"]
            return
        if self.turn.skill.is_named(event.get("local_command_run", {}).get("command", "")):
            self.turn.skill.note(event.get("local_command_outcome", {}).get("kind") != "failed")
        if message.get("model") != "<synthetic>":
            self._count(message, main)
        for block in message["content"]:
            if block["type"] == "text" and main:
                self.turn.say(block["text"])
            elif block["type"] == "tool_use":
                self._tool_use(ToolCall(id=block["id"], name=block["name"], arguments=block["input"]))

    def _count(self, message: Event, main: bool) -> None:
        turn, model = self.turn, message.get("model")
        turn.answered, self._error = True, ""
        turn.requests += main and message.get("id") not in self._requests
        self._requests[message.get("id", "")] = _request_usage(message.get("usage") or {})
        if main or not turn.requests:
            turn.served_by(model)

    def _tool_use(self, call: ToolCall) -> None:
        self._calls[call.id] = call
        self.turn.call(call)
        if call.name == "StructuredOutput":
            self._structured = json.dumps(call.arguments, ensure_ascii=False)

    def _user(self, event: Event) -> None:
        content = event["message"]["content"]
        if isinstance(content, str):
            if (command := _COMMAND.match(content)) and self.turn.skill.is_named(command[1]):
                self.turn.skill.note(loaded=True)
            return
        for block in content:
            if block["type"] == "tool_result" and (call := self._calls.pop(block["tool_use_id"], None)):
                self._tool_result(call, text_of(block.get("content")), bool(block.get("is_error")))

    def _tool_result(self, call: ToolCall, output: str, failed: bool) -> None:
        self.turn.receive(call, output, failed)
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        if call.name == "Skill" and self.turn.skill.is_named(str(arguments.get("skill"))):
            self.turn.skill.note(loaded=not failed)

    def _skill_body(self, text: str) -> None:
        """A Skill with `context: fork` shows only as the prompt of a subagent."""
        if (body := _SKILL_BODY.match(text)) and self.turn.skill.is_in(f"{body[1]}/SKILL.md"):
            self.turn.skill.note(loaded=True)

    def _result(self, event: Event) -> None:
        turn, reason = self.turn, event.get("terminal_reason") or ""
        self._add_totals(event)
        turn.denied += [denial["tool_name"] for denial in event.get("permission_denials", ())]
        self._all_counted = reason != "aborted_streaming"
        if reason.startswith("aborted"):
            return
        turn.finished = True
        turn.lingers = not event.get("is_error") and (self._background or bool(event.get("queued_turn_count")))
        text = event.get("result") or "; ".join(event.get("errors", ()))
        if event["subtype"] == "error_max_turns":
            turn.fail("turn_limit", f"reached the limit of {turn.task.max_turns} turns")
        elif event.get("is_error") and event["subtype"] != "error_max_structured_output_retries":
            self._failed(event, text)
        elif text.strip():
            turn.final_message = text
        elif not turn.transcript and any(usage.tokens for usage in self._totals):
            turn.fail("infrastructure", "the model's replies were empty, as they are when a gateway cuts them off")

    def _failed(self, event: Event, text: str) -> None:
        if event["subtype"] == "success":  # That is how it reports a failed call to the model.
            self.turn.fail(self._cause(event.get("api_error_status"), text), text)
        else:
            self.turn.fail("crash" if self.turn.started else "setup", text or event["subtype"])

    def _cause(self, status: int | None, text: str) -> Cause:
        status = status or (401 if self._error in ("authentication_failed", "cloud_credential_error") else None)
        return _CAUSES.get(self._error) or cause_of(status, text, self.turn.answered)

    def _add_totals(self, event: Event) -> None:
        """`usage` misses subagents, and `modelUsage` runs on through earlier turns."""
        if (models := event.get("model_usage_since_last_result")) is None:
            models, self._totals = event.get("modelUsage", {}), []
        self._totals += [NOTHING_SPENT, *map(_model_usage, models.values())]


def _subagent_cause(failure: Event) -> Cause:
    if status := re.search(r"HTTP (\d{3})", failure.get("details") or ""):
        return cause_of(int(status[1]), failure["message"], answered=True)
    return "outage" if "server_error" in (failure.get("details") or "") else "agent"


def _model_usage(counts: Event) -> Usage:
    return Usage(
        status="reported",
        input_tokens=counts["inputTokens"],
        output_tokens=counts["outputTokens"],
        cache_read_tokens=counts.get("cacheReadInputTokens", 0),
        cache_write_tokens=counts.get("cacheCreationInputTokens", 0),
        # It puts a price even on a model that it does not know.
        cost_usd=None if counts.get("costBasis") == "unknown" else counts.get("costUSD"),
    )


def _request_usage(counts: Event) -> Usage:
    """As of the start of the reply, so its output is too low. Used only when no totals came."""
    return Usage(
        status="partial",
        input_tokens=counts.get("input_tokens") or 0,
        output_tokens=counts.get("output_tokens") or 0,
        cache_read_tokens=counts.get("cache_read_input_tokens") or 0,
        cache_write_tokens=counts.get("cache_creation_input_tokens") or 0,
    )
