"""Reading Codex's own record of a conversation.

Its event stream leaves out the model, subagents, the usage of a turn that failed, a Skill loaded by `$name`,
and the tool calls that its sandbox refused.
"""

import io
import re
from contextlib import suppress
from datetime import datetime

from skilled.contract.evidence import ToolCall
from skilled.contract.usage import Usage, total
from skilled.plugin import Sandbox
from skilled_plugins.engines.agent_cli.turn import REFUSED_WRITE, Event, Turn, read_line, text_of
from skilled_plugins.engines.codex.calls import finished_call, requested_call, working_folder
from skilled_plugins.engines.codex.stream import failure_cause, usage_of

_FAILED = re.compile(r'^Script failed|^patch rejected|"exit_code":\s*[1-9]|exited with code [1-9]')
_STILL_RUNNING = re.compile(r'"session_id":|running with session ID')
_INJECTED_SKILL = re.compile(r"<skill>\s*<name>.*</name>\s*<path>(.*)</path>")


class Rollouts:
    """Codex's records, a file for each thread. They only grow, so each turn reads on from where the last stopped."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._offsets: dict[str, int] = {}
        self._seen: set[str] = set()
        self._version: str | None = None

    def read(self, turn: Turn, thread_id: str | None) -> Usage:
        """Fill in the turn, and return what it consumed."""
        found = self._sandbox.get(f"{self._sandbox.home}/.codex/sessions") if turn.started else ()
        files = {path: file.data for path, file in found if file.regular}
        threads = []
        for path in sorted(files, key=lambda path: (str(thread_id) not in path, path)):
            threads.append(_Thread(turn, self._seen, self._sandbox.workspace, main=str(thread_id) in path))
            lines = io.BytesIO(files[path])
            lines.seek(self._offsets.get(path, 0))
            for line in lines:
                if line.endswith(b"\n"):  # Codex may have been ended in the middle of the last one.
                    read_line(line, turn, threads[-1].read)
            threads[-1].close()
            self._offsets[path] = lines.tell()
        if turn.finished and not any(thread.main for thread in threads):
            turn.fail("infrastructure", "its record of the conversation is missing")
        turn.version = self._version = turn.version or self._version
        usage = total(usage for thread in threads for usage in thread.usages) or Usage()
        return usage if turn.finished or not usage.tokens else usage.model_copy(update={"status": "partial"})


class _Thread:
    def __init__(self, turn: Turn, seen: set[str], workspace: str, main: bool) -> None:
        """`seen` holds the calls already read, since a subagent's file begins with a copy of its parent's."""
        self.turn, self.seen, self.workspace, self.main = turn, seen, workspace, main
        self.usages: list[Usage] = []
        self._open: dict[str, Event] = {}
        self._asked_at: dict[str, float] = {}
        self._aborted: list[Event] = []
        self._reported: list[str] = []
        self._running: list[ToolCall] = []
        self._sent: list[str] = []
        """What the agent sent to the user through a tool."""
        self._uncounted = False
        """Whether the model has replied since the last record of usage."""

    def read(self, event: Event) -> None:
        payload = event.get("payload", {})
        match event.get("type"), payload.get("type"):
            case "session_meta", _:
                self.turn.version = payload.get("cli_version")
            case "token_usage_record", _:
                self._count(payload)
            case "event_msg", "item_completed":
                self._item(payload["item"], payload.get("started_at_ms"), payload.get("completed_at_ms"))
            case "event_msg", "task_complete":
                self._note_uncounted()
                if error := payload.get("error"):
                    self._failed(error["message"], str(error.get("codex_error_info")))
            case "response_item", "message" if self.main:
                self._message(payload["role"], text_of(payload["content"]))
            case "response_item", "function_call" | "custom_tool_call" if self._is_new(payload["call_id"]):
                self._open[payload["call_id"]], self._uncounted = payload, True
                with suppress(KeyError, TypeError, ValueError):  # A time must not cost the trial.
                    self._asked_at[payload["call_id"]] = datetime.fromisoformat(event["timestamp"]).timestamp()
            case "response_item", "function_call_output" | "custom_tool_call_output":
                self._note_uncounted()
                self._output(self._open.pop(payload["call_id"], None), text_of(payload["output"]))

    def close(self) -> None:
        """Add the calls that were still running when Codex was ended, and put the answer together."""
        scripts = (each.get("input") or each.get("arguments") for each in (*self._aborted, *self._open.values()))
        self.turn.skill.note_unanswered(ToolCall(name="exec", arguments=script) for script in scripts)
        for request in self._open.values():
            if self._is_unreported(request, ""):
                self.turn.call(requested_call(request))
        if self._sent and not self.turn.task.output_schema:
            self.turn.final_message = "\n\n".join(dict.fromkeys([*self._sent, self.turn.final_message]))

    def _failed(self, message: str, code: str) -> None:
        if not self.main:
            self.turn.subagent_failed(failure_cause(message, True, code), message)
        elif self.turn.fault and message[:200] in self.turn.fault.message:
            self.turn.fault.cause = failure_cause(message, self.turn.answered, code)

    def _note_uncounted(self) -> None:
        self.usages += [Usage()] * self._uncounted
        self._uncounted = False

    def _is_new(self, identity: str) -> bool:
        known = identity in self.seen
        self.seen.add(identity)
        return not known

    def _count(self, record: Event) -> None:
        self.turn.answered, self._uncounted = True, False
        self.usages.append(usage_of(record["usage"]))
        self.turn.used(record.get("model"))
        if self.main:
            self.turn.requests += 1
            self.turn.served_by(record.get("model"))

    def _message(self, role: str, text: str) -> None:
        if role == "assistant":
            self.turn.say(text)
            self._uncounted = True
        elif role == "user" and (skill := _INJECTED_SKILL.match(text)):
            self.turn.skill.note_path(skill[1])

    def _item(self, item: Event, started_ms: int | None, completed_ms: int | None) -> None:
        if self.main and item["type"] == "AgentMessage" and item.get("delivery") == "async":
            self._sent.append(text := text_of(item["content"]))
            self.turn.say(text)
        elif (done := finished_call(item)) and self._is_new(f"item {item['id']}"):
            call, output = done
            is_first = not self._reported
            self._reported.append(output)
            if begun := next((each for each in self._running if each.arguments == call.arguments), None):
                self._running.remove(call := begun)
            else:
                self.turn.call(call)
            if (folder := working_folder(item)) and folder != self.workspace and isinstance(call.arguments, dict):
                call.arguments["workdir"] = folder
            # Codex notes a command's start only after waiting for a quick end, so the model's request counts.
            request = next(iter(self._open)) if is_first and len(self._open) == 1 else ""
            if (asked := self._asked_at.get(call.id) or self._asked_at.get(request)) and started_ms and completed_ms:
                self.turn.tool_times[call.id] = min(asked, started_ms / 1000), completed_ms / 1000
            self.turn.receive(call, output, failed=item.get("status", "completed") != "completed")

    def _output(self, request: Event | None, output: str) -> None:
        self._aborted += [request] if request and output.startswith("aborted by user") else []
        if request and self._is_unreported(request, output):
            self.turn.call(call := requested_call(request))
            self.turn.receive(call, output, failed=bool(_FAILED.search(output)))
            self._running += [call] if _STILL_RUNNING.search(output) else []
        if not self._open:
            self._reported = []

    def _is_unreported(self, request: Event, output: str) -> bool:
        """Most calls have an item of their own. `exec` is a script, and the items are those of its calls."""
        if request["name"] != "exec":
            return f"item {request['call_id']}" not in self.seen
        refusal_lost = REFUSED_WRITE.search(output) and not any(map(REFUSED_WRITE.search, self._reported))
        return bool(refusal_lost) or not self._reported
