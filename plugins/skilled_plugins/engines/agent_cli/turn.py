"""Running one turn of a CLI that prints a JSON event on each line, and deciding how it ended."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from skilled.contract.evidence import Cause, Fault, Message, ToolCall, ToolResult, ToolTimes
from skilled.contract.usage import Usage
from skilled.plugin import Command, Completed, Reply, Sandbox, Task
from skilled.plugin.files import MIB
from skilled.plugin.pause import current_pause, note_refusal
from skilled_plugins.engines.agent_cli.activation import SkillUse
from skilled_plugins.engines.agent_cli.protected_files import refused_path
from skilled_plugins.engines.agent_cli.waits import MAX_WAITED_SECONDS, Waits, is_asked_for
from skilled_plugins.engines.json_text import parse_json
from skilled_plugins.provider_errors import cause_of, is_filtered, is_for_want_of_room

Event = dict[str, Any]
GRACE_SECONDS = 3
MAX_STREAM_BYTES = 128 * MIB
SILENT_SECONDS = 60
"""A model that has not said a word in this time is taken to be stuck, not slow."""
MAX_RETRIES = 6
"""About half a minute of either CLI's back-off."""
NOTHING_SPENT = Usage(status="reported", cost_usd=0.0)
REFUSED_WRITE = re.compile(r"Read-only file system|Operation not permitted|patch rejected|EROFS:")
_LIKE_AN_EVENT = re.compile(rb'^\s*\{"|\{"type"')


@dataclass
class Turn:
    """What is known of a turn so far. Each CLI's reader fills it in."""

    title: str
    task: Task
    skill: SkillUse
    confined: bool
    answered: bool = False
    """Whether the model has replied in this conversation."""
    unreachable: str = "cannot reach the model"
    """What to say when no connection can be made."""
    started: bool = False
    finished: bool = False
    lingers: bool = False
    """The agent has answered, and waits for a background task after which it may say more."""
    would_go_on: bool = False
    """The turn is finished, but the CLI would ask the model again, so it gets no time to exit by itself."""
    fault: Fault | None = None
    last_outage: str | None = None
    """The provider's last error, until the model answers again."""
    waits: Waits = field(default_factory=Waits)
    unreadable: int = 0
    """How many lines look like events and are not JSON."""
    final_message: str = ""
    requests: int = 0
    model: str | None = None
    models_used: list[str] = field(default_factory=list)
    version: str | None = None
    transcript: list[Message] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tool_times: dict[str, ToolTimes] = field(default_factory=dict)
    _unread: list[tuple[ToolCall, ToolResult]] = field(default_factory=list)

    @property
    def triggered(self) -> bool:
        return self.skill.is_decided

    def heard(self) -> None:
        """The model has replied."""
        self.answered, self.last_outage = True, None

    def say(self, text: str, goes_on: bool = False) -> None:
        """`goes_on` marks the rest of a message that came in parts."""
        if goes_on and self.transcript and self.transcript[-1].role == "assistant":
            text = f"{self.transcript.pop().content}{text}"
        if text.strip():
            self.final_message = text
            self.transcript.append(Message(role="assistant", content=text))

    def call(self, call: ToolCall) -> None:
        self.transcript.append(Message(role="tool_call", tool_call=call))

    def receive(self, call: ToolCall, output: str, failed: bool) -> None:
        result = ToolResult(call_id=call.id, status="error" if failed else "success", content=output)
        self.transcript.append(Message(role="tool_result", tool_result=result))
        self._unread.append((call, result))
        if self.task.stop_on_activation:
            self.read_skill()
        if self.confined and failed and (call.name in ("Bash", "apply_patch") or "EROFS:" in output):
            self._check_confinement(call, output)
        # A trigger test asks only what was chosen, and a judge is meant not to write.
        if failed and not (self.task.stop_on_activation or self.task.output_schema):
            self._check_protected_files(call, output)

    def note_times(self, messages: list[Message], now: float) -> None:
        """For what one line has just added. A call that comes together with its result shows no times."""
        answered = {each.tool_result.call_id for each in messages if each.tool_result}
        for call_id in answered & self.tool_times.keys():
            self.tool_times[call_id] = self.tool_times[call_id][0], now
        begun = {each.tool_call.id for each in messages if each.tool_call}
        self.tool_times |= dict.fromkeys(begun - answered, (now, None))

    def _check_confinement(self, call: ToolCall, output: str) -> None:
        if output.startswith("Sandbox is required but failed to initialize"):
            self.fail("setup", f"its own sandbox does not start here: {output}")
        elif REFUSED_WRITE.search(output):
            self.denied.append(call.name)

    def _check_protected_files(self, call: ToolCall, output: str) -> None:
        """Whatever the agent would go on to do, since leaving out only the failures would raise the pass rate."""
        if path := refused_path(call, output, self.skill.sandbox.workspace, self.confined):
            fix = "Run this case with --sandbox bubblewrap or --sandbox docker."
            self.fail("infrastructure", f"on this sandbox it may not write to {path}, which a user could allow. {fix}")

    def read_skill(self) -> None:
        """Look for the Skill's text in what the tools returned. It may need the sandbox."""
        while self._unread:
            self.skill.watch(*self._unread.pop())

    def served_by(self, model: str | None) -> None:
        if self.model and model and model != self.model:
            self.warnings.append(f"the model changed from {self.model} to {model} during the turn")
        self.model = model or self.model
        self.used(model)

    def used(self, model: str | None) -> None:
        """A model did some of the work, in a subagent or not."""
        if model and model not in self.models_used:
            self.models_used.append(model)

    def fail(self, cause: Cause, message: str, retry_after: float | None = None) -> None:
        message = f"{self.title}: {message[:2000]}"
        self.fault = self.fault or Fault(cause=cause, message=message, retry_after_seconds=retry_after)

    def fail_at_turn_limit(self) -> None:
        self.fail("turn_limit", f"reached the limit of {self.task.max_turns} turns")

    def subagent_failed(self, cause: Cause, message: str) -> None:
        """After the provider's error the turn would go on, to a worse answer that is not the Skill's fault."""
        if cause != "agent":
            self.fail(cause, f"a subagent got no answer from the model: {message}")

    def retrying(self, attempt: int, status: int | None, message: str) -> None:
        """Waiting out an outage only pays when there is work to lose."""
        self.waits.retries += 1
        cause = cause_of(status, message, self.answered)
        if status is None and cause == "outage" and not self.answered:
            message = f"{self.unreachable}: {message}"
        self.last_outage = message
        if cause == "outage" and is_for_want_of_room(status):
            note_refusal()
        if cause == "setup" or is_filtered(message) or attempt > (MAX_RETRIES + 1 if self.answered else 2):
            self.fail(cause, message)

    def waiting(self, attempt: int, delay: float, is_asked: bool | None = None) -> None:
        """The CLI waits before it tries again. With nothing to lose, the provider's wait is left to the run.

        `is_asked` says whether the provider named the delay. By default that is told from its length.
        """
        is_asked = is_asked_for(attempt, delay) if is_asked is None else is_asked
        asked = delay if is_asked else None
        self.waits.add(delay)
        current_pause().extend(asked or 0)
        if (asked and not self.answered) or self.waits.seconds > MAX_WAITED_SECONDS:
            self.fail("outage", self.last_outage or "the model's provider asked it to wait", asked)


def run(
    sandbox: Sandbox,
    command: Command,
    turn: Turn,
    read: Callable[[Event], None],
    read_log: Callable[[bytes], None] | None = None,
) -> Completed:
    """Hand each event to `read` and standard error to `read_log`, and end the CLI once the outcome is known."""
    size, last_is_unreadable = 0, False
    if turn.task.stop_on_activation:
        turn.skill.fetch()

    def on_line(line: bytes) -> float | None:
        nonlocal size, last_is_unreadable
        retries, unreadable = turn.waits.retries, turn.unreadable
        if (size := size + len(line)) > MAX_STREAM_BYTES:
            turn.fail("agent", f"printed more than the limit of {MAX_STREAM_BYTES // MIB} MiB")
        else:
            known, now = len(turn.transcript), time.time()
            read_line(line, turn, read)
            turn.note_times(turn.transcript[known:], now)
        last_is_unreadable = turn.unreadable > unreadable
        if turn.waits.retries == retries:
            turn.waits.note_progress()
        if turn.finished and turn.lingers and not turn.fault:
            # A server never ends, and the turns that follow need their share of the time.
            return (command.timeout - turn.waits.worked) / 3 if turn.task.multi_turn else None
        if turn.finished:
            return 0 if turn.would_go_on or turn.lingers else GRACE_SECONDS
        return 0 if turn.fault else turn.skill.seconds_left

    def on_stderr_line(line: bytes) -> float | None:
        if read_log:
            read_log(line)
        return 0 if turn.fault and not turn.finished else None

    done = sandbox.exec(
        replace(command, on_line=on_line, on_stderr_line=on_stderr_line, extra_seconds=lambda: turn.waits.seconds)
    )
    if last_is_unreadable and (done.ended != "exited" or done.exit_code):
        turn.unreadable -= 1  # It was ended in the middle of that line.
    return done


def read_line(line: bytes, turn: Turn, read: Callable[[Event], None]) -> None:
    try:
        event = parse_json(line)
    except ValueError:
        turn.unreadable += bool(_LIKE_AN_EVENT.search(line))  # Anything else is a wrapper's banner.
        return
    try:
        if isinstance(event, dict):
            read(event)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        turn.fail("infrastructure", f"cannot read its '{event.get('type')}' event ({error!r})")


def text_of(content: Any) -> str:
    """Text, or a list of content blocks in which an image is only named."""
    if isinstance(content, list):
        return "\n".join(block.get("text", f"[{block['type']}]") for block in content)
    return content or ""


def reply(turn: Turn, done: Completed, timeout: float, usage: Usage) -> Reply:
    turn.read_skill()
    if turn.unreadable:  # It may have held a tool call or the answer, so what is left cannot be graded.
        turn.fail("infrastructure", f"{turn.unreadable} of its events could not be read as JSON")
    if not (turn.finished or turn.triggered or (turn.lingers and done.ended == "asked")):
        turn.fail(*_unfinished(turn, done, timeout))
    fault = None if turn.triggered else turn.fault
    if turn.lingers and done.ended != "exited":
        turn.warnings.append("a background command was still running, so the answer so far was graded")
    cut_short = fault and fault.cause != "turn_limit"
    refused = fault and (fault.cause in ("setup", "outage") or turn.finished or not turn.started)
    return Reply(
        final_message=turn.final_message,
        exit_code=(done.exit_code or 1) if fault else done.exit_code * (done.ended == "exited"),
        stderr=done.stderr.decode(errors="replace"),
        transcript=turn.transcript,
        turns=max(turn.requests, 1),
        usage=NOTHING_SPENT if refused and not (usage.tokens or turn.transcript) else usage,
        model=turn.model,
        version=turn.version,
        activation="unknown" if cut_short and turn.skill.state == "not_used" else turn.skill.state,
        skills_chosen=dict(turn.skill.chosen) if turn.task.stop_on_activation else None,
        denied_tools=list(dict.fromkeys(turn.denied)),
        warnings=list(dict.fromkeys(turn.warnings)),
        fault=fault,
        models_used=turn.models_used,
        waited_seconds=turn.waits.passed,
        tool_times=turn.tool_times,
    )


def _unfinished(turn: Turn, done: Completed, timeout: float) -> tuple[Cause, str]:
    if done.ended == "timeout":
        return _timed_out(turn, timeout)
    if done.ended == "too_much_output":
        return "agent", "printed more than the sandbox's limit"
    if not turn.started:
        killed = not 0 <= done.exit_code < 128
        return "infrastructure" if killed else "setup", f"did not start (exit {done.exit_code}). {done.complaint}"
    message = f"exited with {done.exit_code} before finishing its turn. {done.complaint}".strip()
    return "crash" if done.exit_code else "agent", message


def _timed_out(turn: Turn, timeout: float) -> tuple[Cause, str]:
    """Waits are added to the time-out, unless the CLI does not say how long they are or the sandbox cannot."""
    waits = turn.waits
    if waits.worked < timeout if waits.seconds else turn.last_outage:
        return "outage", f"ran out of time while it waited for the model ({turn.last_outage or 'after an error'})"
    if timeout >= SILENT_SECONDS and not turn.answered:
        return "infrastructure", f"had no reply from the model in {timeout:g} s"
    return "timeout", f"timed out after {timeout:g} s"
