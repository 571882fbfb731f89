"""The HTTP server."""

import json
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, repeat
from typing import Any, Self

from skilled_plugins.testing.scripted_model import wire
from skilled_plugins.testing.scripted_model.request import Protocol, Request
from skilled_plugins.testing.scripted_model.step import Step, Tokens

StepLike = Step | Mapping[str, Any] | str
Script = Sequence[StepLike] | Callable[[Request], StepLike]
_PROTOCOLS: dict[str, Protocol] = {
    "messages": "messages",
    "responses": "responses",
    "completions": "chat",
    "generateContent": "gemini",
    "streamGenerateContent": "gemini",
}
_FIXED_REPLIES = {
    "count_tokens": {"input_tokens": Tokens().input},
    "countTokens": {"totalTokens": Tokens().input},
    "loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "scripted-project"},
    "listExperiments": {},
    "retrieveUserQuota": {},
}

_HARD_PROMPT = Step(
    answer={"complexity_score": 100, "complexity_reasoning": "", "model_choice": "pro", "reasoning": ""},
    usage=Tokens(input=0, output=0, cache_read=0, cache_write=0),
)


def each_conversation(steps: Sequence[StepLike]) -> Callable[[Request], Step]:
    """A script that every conversation follows from its start, however many run at once."""
    checked = _checked(steps)
    return lambda request: checked[min(request.position, len(checked) - 1)]


def in_order(steps: Sequence[StepLike]) -> Callable[[Request], Step]:
    """A script of which each request takes the next step. The last one repeats."""
    checked = _checked(steps)
    remaining = chain(checked, repeat(checked[-1]))
    return lambda _: next(remaining)


def _checked(steps: Sequence[StepLike]) -> list[Step]:
    if not steps or not isinstance(steps, list | tuple):
        raise ValueError("a script is a list of at least one step")
    return [_step(step) for step in steps]


def _step(step: StepLike) -> Step:
    return Step(text=step) if isinstance(step, str) else Step.model_validate(step)


class ScriptedModel:
    """A local server that answers as a script tells it to, within a `with` block.

    An exception in the script is raised again on leaving the block.
    """

    def __init__(self, script: Script = ("done",), host: str = "127.0.0.1", port: int = 0) -> None:
        self.requests: list[Request] = []
        self.routing = _HARD_PROMPT
        """The reply to Gemini CLI's router, whose requests are neither scripted nor kept."""
        self.follow(script)
        self._failures: list[Exception] = []
        self._closing = threading.Event()
        self._server = _Server((host, port), _Handler)
        self._server.answer = self._answer
        self.url = f"http://{host}:{self._server.server_address[1]}"

    def follow(self, script: Script) -> None:
        """Replace the script."""
        self._script = script if callable(script) else in_order(script)

    def refuse_websockets(self, status: int) -> None:
        """Answer a request for a WebSocket with this status, as a proxy might."""
        self._server.websocket_status = status

    @property
    def env(self) -> dict[str, str]:
        """The variables that point skilled's engines and simulated users here."""
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "scripted-anthropic-key",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "scripted-openai-key",
            "COPILOT_PROVIDER_BASE_URL": f"{self.url}/v1",
            "COPILOT_PROVIDER_API_KEY": "scripted-copilot-key",
            "COPILOT_MODEL": "scripted",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": "scripted-gemini-key",
        }

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        if self._failures:
            raise self._failures[0]

    def _answer(self, request: Request) -> Step:
        if request.is_routing:
            return self.routing
        self.requests.append(request)
        try:
            step = _step(self._script(request))
        except Exception as error:
            self._failures.append(error)
            return Step(status=400, error={"message": f"the script raised {error!r}"})
        self._closing.wait(step.sleep)
        return step


class _Server(ThreadingHTTPServer):
    request_queue_size = 512
    answer: Callable[[Request], Step]
    websocket_status = 426  # It makes Codex give up its WebSocket at once.


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # Agents are ended in the middle of requests.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._send(self.server.websocket_status if "upgrade" in self.headers else 404, "{}")

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        action = re.split("[/:]", self.path.partition("?")[0])[-1]
        if action in _FIXED_REPLIES:
            return self._send(200, json.dumps(_FIXED_REPLIES[action]))
        if action not in _PROTOCOLS:
            return self._send(404, "{}")
        try:
            body = dict(json.loads(data))
        except (ValueError, TypeError):
            return self._send(400, json.dumps({"error": {"message": "the body is not a JSON object"}}))
        headers = {name.lower(): value for name, value in self.headers.items()}
        return self._reply(Request(_PROTOCOLS[action], self.path, headers, body))

    def _reply(self, request: Request) -> None:
        step = self.server.answer(request)
        if step.status or (step.error and request.protocol != "responses"):
            return self._send(step.status or 400, json.dumps(wire.refusal(step, request.protocol)), step.headers)
        whole, events = wire.REPLIES[request.protocol](step, request)
        if not request.is_streamed:
            return self._send(200, json.dumps(whole)[: 10 if step.cut else None], step.headers)
        headers = {"content-type": "text/event-stream"} | step.headers
        return self._send(200, wire.stream(events, request.protocol, step.cut), headers)

    def _send(self, status: int, body: str, headers: Mapping[str, str] | None = None) -> None:
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": str(len(body))}
        for name, value in {**usual, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())
