"""The files that Gemini CLI writes during a turn. They hold what its events leave out.

Its chat records have what each tool really returned, the subagents' calls and the models asked for. Its recording of
the responses has why each reply ended, and the tokens of a turn that gave no result. The agent can change both.
"""

import re
import uuid
from dataclasses import dataclass, field
from typing import Any

from skilled.plugin import Sandbox
from skilled_plugins.engines.agent_cli.records import events_with

FOLDER, DEBUG_LOG = ".gemini/tmp", "debug.log"
_WRAPPER = re.compile(r"\A(Output too large\..*\n)?<untrusted_context>\n((?s:.*))\n</untrusted_context>\Z")
_SHELL_REPORT = re.compile(
    r"\A(Output too large\..*\n)?Output: (?:\(empty\)$)?|\nProcess Group PGID: \d+\Z", re.MULTILINE
)
_SHELL_FAILURE = re.compile(r"\n(Exit Code: [1-9]\d*|Signal: \w+)(\nBackground PIDs: .*)?\Z")
_FALLBACK = re.compile(r"\[LOG\] Model fallback activated: switching from (\S+) to (\S+)")
_LOOP_WARNING = b'"text":"System: Potential loop detected.'


@dataclass(frozen=True)
class Response:
    """The pieces of one response. The CLI's errands, such as choosing a model, are not streamed."""

    pieces: list[dict[str, Any]]
    is_streamed: bool

    @property
    def counts(self) -> dict[str, int]:
        """Each piece has the tokens so far."""
        given = (piece.get("usageMetadata", {}) for piece in reversed(self.pieces))
        return next((each for each in given if "promptTokenCount" in each), {})

    @property
    def finish_reason(self) -> str | None:
        """A prompt that a filter blocks gets no candidate, and the recording leaves out the reason."""
        if self.pieces and not self._candidates:
            return "PROHIBITED_CONTENT"
        return next((each["finishReason"] for each in self._candidates if each.get("finishReason")), None)

    @property
    def text(self) -> str:
        return "".join(part.get("text", "") for part in self._parts if not part.get("thought"))

    @property
    def calls_a_tool(self) -> bool:
        return any("functionCall" in part for part in self._parts)

    @property
    def _candidates(self) -> list[dict[str, Any]]:
        return [piece["candidates"][0] for piece in self.pieces if piece.get("candidates")]

    @property
    def _parts(self) -> list[dict[str, Any]]:
        return [part for candidate in self._candidates for part in candidate.get("content", {}).get("parts", ())]


@dataclass(frozen=True)
class RecordedCall:
    """A tool call that has ended. `output` is what the model was given."""

    id: str
    name: str
    title: str
    arguments: Any
    output: str
    failed: bool
    ended_at: str


@dataclass
class TurnRecord:
    """What was written during one turn."""

    responses: list[Response] = field(default_factory=list)
    calls: dict[str, RecordedCall] = field(default_factory=dict)
    subagent_calls: dict[str, RecordedCall] = field(default_factory=dict)
    models: list[str] = field(default_factory=list)
    """The one asked for in each request of the main agent."""
    subagent_models: list[str] = field(default_factory=list)
    fallback: tuple[str, str] | None = None
    """The first model that failed in any part of the CLI, and the one that stood in for it."""
    was_in_loop: bool = False
    """The CLI dropped a reply that repeated itself, and told the model so."""


class Records:
    """Reads the files of one conversation. They only grow, so each turn's part is what was not there before."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._folder = sandbox, f"{sandbox.home}/{FOLDER}"
        self._recording = f"responses-{uuid.uuid4()}.jsonl"
        self.recording_path = f"{self._folder}/{self._recording}"
        self._sizes: dict[str, int] = {}
        self._seen: set[str] = set()

    def read(self, has_delegated: bool) -> TurnRecord:
        """A subagent's file is in a folder of its own. Unless the agent called one, the CLI did not write it."""
        record = TurnRecord()
        for path, file in self._sandbox.get(self._folder):
            if path == self._recording:
                record.responses = [*map(_response, events_with(b'"method":"generateC', self._added(path, file.data)))]
            elif path == DEBUG_LOG:
                changes = _FALLBACK.findall(self._added(path, file.data).decode(errors="replace"))
                record.fallback = next(iter(changes), None)
            elif "/chats/" in path and path.endswith(".jsonl"):
                subagent = path.rpartition("/chats/")[2].partition("/")[2][:8]
                if has_delegated or not subagent:
                    self._read_chat(subagent, self._added(path, file.data), record)
        return record

    def _added(self, path: str, data: bytes) -> bytes:
        before, self._sizes[path] = self._sizes.get(path, 0), len(data)
        return data[before if before <= len(data) else 0 :]

    def _read_chat(self, subagent: str, data: bytes, record: TurnRecord) -> None:
        """A message is written again whenever it changes."""
        calls, models = (record.subagent_calls, record.subagent_models) if subagent else (record.calls, record.models)
        for message in events_with(_LOOP_WARNING, data):
            record.was_in_loop |= message.get("type") == "user" and self._is_new(message["id"])
        for message in events_with(b'"type":"gemini"', data):
            if message.get("model") and self._is_new(message.get("id", "")):
                models.append(message["model"])
            for call in message.get("toolCalls", ()):
                name = f"{subagent}/{call['id']}" if subagent else call["id"]
                # `complete_task` is how a subagent gives its answer, and not work.
                if call.get("result") and call["name"] != "complete_task" and self._is_new(name):
                    calls[name] = _call(name, call)

    def _is_new(self, name: str) -> bool:
        is_new = name not in self._seen
        self._seen.add(name)
        return is_new


def _response(entry: dict[str, Any]) -> Response:
    is_streamed = isinstance(entry["response"], list)
    return Response(entry["response"] if is_streamed else [entry["response"]], is_streamed)


def _call(name: str, call: dict[str, Any]) -> RecordedCall:
    answers = [part["functionResponse"].get("response", {}) for part in call["result"] if "functionResponse" in part]
    output = _WRAPPER.sub(r"\1\2", "\n".join(str(each.get("error") or each.get("output", "")) for each in answers))
    failed = call["status"] != "success"
    if call["name"] == "run_shell_command":
        output = _SHELL_REPORT.sub(r"\1", output)
        failed |= bool(_SHELL_FAILURE.search(output))  # To the CLI, any command that ran is a success.
    title = call.get("displayName", "")
    return RecordedCall(name, call["name"], title, call.get("args"), output, failed, call.get("timestamp", ""))
