"""Reading Claude Code's `stream-json` events."""

import json
import re

from skilled.contract.evidence import Cause, ToolCall
from skilled.contract.usage import Usage, total
from skilled_plugins.engines.agent_cli.turn import NOTHING_SPENT, Event, Turn, text_of
from skilled_plugins.engines.claude_code.folders import plugin_in, why_not_loaded
from skilled_plugins.engines.claude_code.turn_limit import TurnCount
from skilled_plugins.provider_errors import cause_of, is_filtered

_COMMAND = re.compile(r"<command-message>.*\n<command-name>(.*)</command-name>")
_SKILL_BODY = re.compile(r"Base directory for this skill: (.*)")
_STATUS = re.compile(r"API Error: (\d{3})")
_STATUSES = {"authentication_failed": 401, "cloud_credential_error": 401, "rate_limit": 429, "server_error": 500}
_CUT_OFF = "Output token limit hit."
_FORKED_BY_PROMPT = "forked-command-"


class ClaudeStream:
    """Reads the events of one turn into a `Turn`."""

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
        self._turns = TurnCount(turn.task, turn.skill)
        self._last_speaker: str | None = None
        """The request whose text came last."""
        self._cut_off = False
        self._unloaded: str | None = None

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
            case "tool_progress", _ if retry := event.get("subagent_retry"):
                self._retry(retry, retry.get("error_category"))
            case "result", _:
                self._result(event)

    def close(self) -> Usage:
        """Call once, when the CLI has ended. Returns what the turn consumed."""
        self.turn.final_message = self._structured or self.turn.final_message
        self.turn.skill.note_unanswered(self._calls.values())
        usage = total(self._totals)
        if usage and (usage.tokens or not self._requests):
            if self._all_counted:
                return usage
        else:
            usage = total(self._requests.values()) or Usage()
        return usage.model_copy(update={"status": "partial"}) if usage.tokens else Usage()

    def _init(self, event: Event) -> None:
        self.turn.started, self.turn.finished, self._all_counted = True, False, False
        self.session_id, self.turn.version = event.get("session_id"), event.get("claude_code_version")
        for server in event.get("mcp_servers", ()):
            if server["status"] not in ("connected", "pending"):
                self._not_started(server["name"], server["status"])
        task = self.turn.task
        if task.members is not None and (failure := why_not_loaded(event, task.skill_folders.get(task.skill or ""))):
            self.turn.fail("setup", failure)

    def _not_started(self, server: str, status: str) -> None:
        """A plugin works without one of its servers, and many name services that few of their users have."""
        task, message = self.turn.task, f"the MCP server '{server}' did not start ({status})"
        if any(server == each.name for each in task.mcp_servers) or not server.startswith("plugin:"):
            self.turn.fail("setup", message)
        elif server.split(":")[1] == plugin_in(task.skill_folders.get(task.skill or "", "")):
            self.turn.warnings += [message] * (message not in self.turn.warnings)

    def _notice(self, event: Event) -> None:
        match event["subtype"]:
            case "api_retry":
                self._retry(event, event.get("error"))
            case "permission_denied":
                self.turn.denied.append(event["tool_name"])
            case "background_tasks_changed":
                self._background = bool(event["tasks"])
            case "task_started":
                self.turn.started = True
                self._skill_body(event.get("prompt") or "")
            case str(subtype) if "fallback" in subtype and event.get("fallback_model"):
                models = f"{event.get('original_model')} to {event['fallback_model']}"
                self.turn.warnings.append(f"Claude Code fell back from {models}")

    def _retry(self, retry: Event, error: str | None) -> None:
        status = retry.get("error_status")
        self.turn.retrying(retry["attempt"], status, f"{error} (HTTP {status})" if status else "no connection")
        self.turn.waiting(retry["attempt"], retry["retry_delay_ms"] / 1000)

    def _assistant(self, event: Event) -> None:
        message, parent = event["message"], event.get("parent_tool_use_id")
        if event.get("error"):
            self._error = event["error"]
            if parent:
                self._subagent_error(event, parent)
            return
        command = event.get("local_command_run", {}).get("command", "")
        failed = event.get("local_command_outcome", {}).get("kind") == "failed"
        self.turn.skill.note_name(command, loaded=not failed)
        if failed:  # The CLI goes on to report a success, with the error as its answer.
            self._unloaded = f"/{command} failed to load: {text_of(message['content'])}"
        else:
            self._reply(message, parent)

    def _reply(self, message: Event, parent: str | None) -> None:
        if message.get("model") != "<synthetic>":
            self._count(message, main=not parent)
        for block in message["content"]:
            if block["type"] == "text" and not parent:
                self._text(block["text"], message.get("id"))
            elif block["type"] == "tool_use":
                self._tool_use(call := ToolCall(id=block["id"], name=block["name"], arguments=block["input"]))
                if not parent:
                    self._turns.add(message.get("id", ""), call)

    def _subagent_error(self, event: Event, parent: str) -> None:
        text = text_of(event["message"]["content"])
        found = _STATUS.match(text)
        status = int(found[1]) if found else _STATUSES.get(self._error, 400)
        cause = self._cause(status, text, event["message"].get("stop_reason"))
        if parent.startswith(_FORKED_BY_PROMPT):  # Its error would be handed on as the answer.
            self.turn.fail(cause, text)
        else:
            self.turn.subagent_failed(cause, text)

    def _text(self, text: str, request: str | None) -> None:
        self.turn.say(text, goes_on=self._cut_off or (request is not None and request == self._last_speaker))
        self._last_speaker, self._cut_off = request, False

    def _count(self, message: Event, main: bool) -> None:
        """The totals also name the models of the CLI's own errands, such as summing up a web page. These do not."""
        turn, model, self._error = self.turn, message.get("model"), ""
        turn.heard()
        if message.get("id") not in self._requests:
            turn.skill.begin_step()
        turn.requests += main and message.get("id") not in self._requests
        self._requests[message.get("id", "")] = _request_usage(message.get("usage") or {})
        turn.used(model)
        if main or not turn.requests:
            turn.served_by(model)

    def _tool_use(self, call: ToolCall) -> None:
        self._calls[call.id] = call
        self.turn.call(call)
        if listener := self.turn.task.on_tool_call:
            listener(call)
        self.turn.skill.begin_call(call)
        if call.name == "StructuredOutput":
            self._structured = json.dumps(call.arguments, ensure_ascii=False)

    def _user(self, event: Event) -> None:
        content = event["message"]["content"]
        if isinstance(content, str):
            if command := _COMMAND.match(content):
                self.turn.skill.note_name(command[1], loaded=True)
            return
        for block in content:
            if block["type"] == "tool_result" and (call := self._calls.pop(block["tool_use_id"], None)):
                self._tool_result(call, text_of(block.get("content")), bool(block.get("is_error")))
            elif event.get("isSynthetic") and block.get("text", "").startswith(_CUT_OFF):
                self._cut_off = self._cut_off or not event.get("parent_tool_use_id")

    def _tool_result(self, call: ToolCall, output: str, failed: bool) -> None:
        self.turn.receive(call, output, failed)
        self.turn.skill.end_call()
        if call.name == "Skill" and isinstance(call.arguments, dict):
            self.turn.skill.note_name(str(call.arguments.get("skill")), loaded=not failed)

    def _skill_body(self, text: str) -> None:
        """A Skill with `context: fork` shows only as the prompt of a subagent."""
        if body := _SKILL_BODY.match(text):
            self.turn.skill.note_path(f"{body[1]}/SKILL.md")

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
        turns, self._turns = self._turns, TurnCount(turn.task, turn.skill)
        if event.get("safety_stops") or event.get("stop_reason") == "refusal":
            # After one refusal the CLI tells the model to leave that content out, so its answer is not graded either.
            detail = f" {text}" if event.get("is_error") else ""
            turn.fail("infrastructure", f"the provider's safety filter stopped a reply.{detail}")
        elif event["subtype"] == "error_max_turns" or turns.is_over:
            turn.fail("turn_limit", f"reached the limit of {turn.task.max_turns} turns")
        elif self._unloaded:
            turn.fail("agent", self._unloaded)
        elif event.get("is_error") and event["subtype"] != "error_max_structured_output_retries":
            self._failed(event, text)
        elif text.strip():
            # It gives only the last part of an answer that came in several.
            is_part = turn.final_message.rstrip().endswith(text.strip())
            turn.final_message = turn.final_message if is_part else text
        elif not turn.transcript and any(usage.tokens for usage in self._totals):
            turn.fail("infrastructure", "the model's replies were empty, as they are when a gateway cuts them off")

    def _failed(self, event: Event, text: str) -> None:
        if event["subtype"] == "success":  # That is how it reports a failed call to the model.
            self.turn.fail(self._cause(event.get("api_error_status"), text), text)
        else:
            self.turn.fail("crash" if self.turn.started else "setup", text or event["subtype"])

    def _cause(self, status: int | None, text: str, stop_reason: str | None = None) -> Cause:
        if stop_reason == "refusal" or is_filtered(text):
            return "infrastructure"
        if self._error == "max_output_tokens":
            return "agent"
        cause = cause_of(status or _STATUSES.get(self._error), f"{text} {self._error}", self.turn.answered)
        # The CLI knows this error, and earlier requests were fine: the agent brought in something unusable.
        is_its_input = self._error == "invalid_request" and self.turn.answered and cause != "setup"
        return "agent" if is_its_input else cause

    def _add_totals(self, event: Event) -> None:
        """`usage` misses subagents, and `modelUsage` runs on through earlier turns."""
        if (models := event.get("model_usage_since_last_result")) is None:
            models, self._totals = event.get("modelUsage", {}), []
        self._totals += [NOTHING_SPENT, *map(_model_usage, models.values())]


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
