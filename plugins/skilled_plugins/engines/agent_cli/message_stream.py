"""Reading `stream-json` events that wrap the messages of Anthropic's API, as more than one CLI prints them."""

import json
from abc import abstractmethod

from skilled.contract.evidence import ToolCall
from skilled.contract.usage import Usage, total
from skilled.plugin import Completed
from skilled_plugins.engines.agent_cli.stream import Stream
from skilled_plugins.engines.agent_cli.turn import Event, Turn, text_of


class MessageStream(Stream):
    """Reads `assistant` and `user` events. A subclass reads `system` and `result`, where the CLIs differ."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._requests: dict[str, Usage] = {}
        self._totals: list[Usage] = []
        """What the `result` events say was consumed."""
        self._all_counted = False
        self._structured: str | None = None
        self._last_speaker: str | None = None
        """The request whose text came last."""
        self._cut_off = False
        """Whether the next text goes on from the last, which met the limit on output."""

    def read(self, event: Event) -> None:
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self.turn.started, self.turn.finished, self._all_counted = True, False, False
                self.session_id = event.get("session_id")
                self._init(event)
            case "system", _:
                self._notice(event)
            case "assistant", _:
                self._assistant(event)
            case "user", _:
                self._user(event)
            case "result", _:
                self._result(event)

    def close(self, done: Completed) -> Usage:
        self.turn.final_message = self._structured or self.turn.final_message
        return super().close(done)

    @abstractmethod
    def _init(self, event: Event) -> None:
        """The first event, which gives the version and the state of the MCP servers."""

    def _notice(self, event: Event) -> None:
        """Any other `system` event."""

    @abstractmethod
    def _result(self, event: Event) -> None:
        """The last event. It sets `turn.finished`, `_totals` and `_all_counted`, and any fault."""

    def _usage(self) -> Usage:
        usage = total(self._totals)
        if usage and (usage.tokens or not self._requests):
            if self._all_counted:
                return usage
        else:
            usage = total(self._requests.values()) or Usage()
        return usage.model_copy(update={"status": "partial"}) if usage.tokens else Usage()

    def _assistant(self, event: Event) -> None:
        message, parent = event["message"], event.get("parent_tool_use_id")
        if message.get("model") != "<synthetic>":
            self._count(message, main=not parent)
        for block in message["content"]:
            if block["type"] == "text" and not parent:
                self._text(block["text"], message.get("id"))
            elif block["type"] == "tool_use":
                call = ToolCall(id=block["id"], name=block["name"], arguments=block["input"])
                self._begin_call(call, None if parent else message.get("id", ""))
                if self.tool_names.get(call.name, call.name) == "StructuredOutput":
                    self._structured = json.dumps(call.arguments, ensure_ascii=False)

    def _text(self, text: str, request: str | None) -> None:
        self.turn.say(text, goes_on=self._cut_off or (request is not None and request == self._last_speaker))
        self._last_speaker, self._cut_off = request, False

    def _count(self, message: Event, main: bool) -> None:
        """The totals also name the models of the CLI's own errands, such as summing up a web page. These do not."""
        turn, model = self.turn, message.get("model")
        turn.heard()
        if message.get("id") not in self._requests:
            turn.skill.begin_step()
        turn.requests += main and message.get("id") not in self._requests
        self._requests[message.get("id", "")] = self._request_usage(message.get("usage") or {})
        turn.used(model)
        if main or not turn.requests:
            turn.served_by(model)

    def _request_usage(self, counts: Event) -> Usage:
        """As of the start of the reply, so its output is too low. Used only when no totals came."""
        return Usage(
            status="partial",
            input_tokens=counts.get("input_tokens") or 0,
            output_tokens=counts.get("output_tokens") or 0,
            cache_read_tokens=counts.get("cache_read_input_tokens") or 0,
            cache_write_tokens=counts.get("cache_creation_input_tokens") or 0,
        )

    def _user(self, event: Event) -> None:
        content = event["message"]["content"]
        for block in () if isinstance(content, str) else content:
            if block["type"] == "tool_result":
                self._end_call(block["tool_use_id"], text_of(block.get("content")), bool(block.get("is_error")))
