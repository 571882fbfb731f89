"""Reading Claude Code's `stream-json` events."""

import re

from skilled.contract.evidence import Cause
from skilled.contract.usage import Usage
from skilled_plugins.engines.agent_cli.message_stream import MessageStream
from skilled_plugins.engines.agent_cli.turn import NOTHING_SPENT, Event, Turn, text_of
from skilled_plugins.engines.agent_cli.turn_limit import TurnCount
from skilled_plugins.engines.claude_code.folders import plugin_in, why_not_loaded
from skilled_plugins.provider_errors import cause_of, is_filtered

_COMMAND = re.compile(r"<command-message>.*\n<command-name>(.*)</command-name>")
_SKILL_BODY = re.compile(r"Base directory for this skill: (.*)")
_STATUS = re.compile(r"API Error: (\d{3})")
_STATUSES = {"authentication_failed": 401, "cloud_credential_error": 401, "rate_limit": 429, "server_error": 500}
_CUT_OFF = "Output token limit hit."
_FORKED_BY_PROMPT = "forked-command-"


class ClaudeStream(MessageStream):
    """Reads the events of one turn into a `Turn`."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._error = ""
        self._background = False
        self._unloaded: str | None = None

    def read(self, event: Event) -> None:
        if event.get("type") == "tool_progress" and (retry := event.get("subagent_retry")):
            self._retry(retry, retry.get("error_category"))
        super().read(event)

    def _init(self, event: Event) -> None:
        self.turn.version = event.get("claude_code_version")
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
            _, plugin, name = server.split(":", 2)
            if not task.stop_on_activation and self.turn.skill.uses_server(plugin, name):
                advice = "Give the sandbox its program and variables"
                self.turn.fail("setup", f"{message}, and the Skill uses its tools. {advice}")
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
            super()._assistant(event)

    def _subagent_error(self, event: Event, parent: str) -> None:
        text = text_of(event["message"]["content"])
        found = _STATUS.match(text)
        status = int(found[1]) if found else _STATUSES.get(self._error, 400)
        cause = self._cause(status, text, event["message"].get("stop_reason"))
        if parent.startswith(_FORKED_BY_PROMPT):  # Its error would be handed on as the answer.
            self.turn.fail(cause, text)
        else:
            self.turn.subagent_failed(cause, text)

    def _count(self, message: Event, main: bool) -> None:
        self._error = ""
        super()._count(message, main)

    def _user(self, event: Event) -> None:
        super()._user(event)
        if isinstance(content := event["message"]["content"], str):
            if command := _COMMAND.match(content):
                self.turn.skill.note_name(command[1], loaded=True)
        elif event.get("isSynthetic") and not event.get("parent_tool_use_id"):
            self._cut_off |= any(block.get("text", "").startswith(_CUT_OFF) for block in content)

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
            turn.fail_at_turn_limit()
        elif event["subtype"] == "error_max_budget_usd":
            turn.fail("agent", "it spent what was left of --max-cost")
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
