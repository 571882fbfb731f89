"""Reading what reporter.js prints."""

import time

from skilled.contract.evidence import Cause, ToolCall
from skilled.contract.usage import Usage, total
from skilled_plugins.engines.agent_cli.turn import Event, Turn
from skilled_plugins.provider_errors import cause_of

MAX_BROKEN_REPLIES = 2
"""opencode would ask again at once, and without end."""
_COMMON_NAMES = {"bash": "Bash", "read": "Read", "grep": "Grep"}
_CAUSES: dict[str, Cause] = {
    "ContextOverflowError": "agent",
    "MessageOutputLengthError": "agent",
    "ContentFilterError": "infrastructure",
    "ProviderAuthError": "setup",
}


class Stream:
    """Reads the events of one turn into a `Turn`."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.session: str | None = None
        self._spent: list[Usage] = []
        self._asking: set[str] = set()
        """The sessions with a request whose size is not known yet."""
        self._calls: dict[str, ToolCall] = {}
        self._ended: list[Event] = []
        self._error: tuple[Cause, str] | None = None
        self._broken = 0

    @property
    def usage(self) -> Usage:
        return total([*self._spent, Usage() if self._asking else None]) or Usage()

    def read(self, event: Event) -> None:
        facts = event.get("properties", {})
        match event.get("type"):
            case "session.created":
                self.turn.version = facts["info"]["version"]
            case "skilled.started":
                self._start(facts["sessionID"], facts["servers"])
            case "skilled.request":
                self._asking.add(facts["sessionID"])
            case "skilled.turn_limit":
                cause: Cause = "outage" if self._broken else "turn_limit"
                self.turn.fail(cause, f"reached max_turns ({self.turn.task.max_turns})")
            case "message.part.updated":
                self._part(facts["part"])
            case "session.status":
                self._status(facts["sessionID"], facts["status"])
            case "session.error":
                self._note_error(facts.get("sessionID"), facts["error"])
            case "error" if not self.turn.started:
                self._error = self._error or ("setup", _message(event["error"]))
            case "step_finish" if not self.turn.started:
                self.turn.fail("setup", "this version does not load the plugin that reports to skilled")

    def close(self) -> None:
        self._take_results()
        if self._error:
            self.turn.fail(*self._error)

    def _start(self, session: str, servers: Event) -> None:
        self.session, self.turn.started = session, True
        for name, server in servers.items():
            if server["status"] != "connected":
                self.turn.fail("setup", f"MCP server '{name}' did not start: {server.get('error', server['status'])}")

    def _status(self, session: str, status: Event) -> None:
        if status["type"] == "retry":
            self.turn.retrying(status["attempt"], None, status["message"])
            self.turn.waiting(status["attempt"], max(status.get("next", 0) / 1000 - time.time(), 0))
        elif status["type"] == "idle" and session == self.session:
            self.turn.finished = True

    def _note_error(self, session: str | None, error: Event) -> None:
        """The turn fails only if no reply follows: after a full context, opencode compacts it and goes on."""
        message, status = _message(error), error.get("data", {}).get("statusCode")
        if not session:
            self.turn.warnings.append(f"opencode: {message}")
            return
        if status:
            self._asking.discard(session)
        from_model = cause_of(status, message, self.turn.answered) if error["name"] == "APIError" else None
        cause = _CAUSES.get(error["name"]) or from_model or ("infrastructure" if self.turn.started else "setup")
        if session == (self.session or session):
            self._error = cause, message
        else:
            self.turn.subagent_failed(cause, message)

    def _part(self, part: Event) -> None:
        is_main = part["sessionID"] == self.session
        if part["type"] == "text" and is_main and part.get("time", {}).get("end") and not part.get("synthetic"):
            self.turn.say(part["text"])
        elif part["type"] == "tool" and part["state"]["status"] != "pending":
            self._tool(part)
        elif part["type"] == "step-finish":
            self._step(part, is_main)

    def _tool(self, part: Event) -> None:
        self.turn.heard()
        state = part["state"]
        if part["id"] not in self._calls:
            call = ToolCall(id=part["callID"], name=self._tool_name(part["tool"]), arguments=state["input"])
            self.turn.call(self._calls.setdefault(part["id"], call))
        if state["status"] != "running" and "compacted" not in state.get("time", {}):
            self._ended.append(part)

    def _tool_name(self, name: str) -> str:
        servers = sorted((server.name for server in self.turn.task.mcp_servers), key=len, reverse=True)
        server = next((server for server in servers if name.startswith(f"{server}_")), None)
        return f"mcp__{server}__{name.removeprefix(f'{server}_')}" if server else _COMMON_NAMES.get(name, name)

    def _step(self, part: Event, is_main: bool) -> None:
        self._asking.discard(part["sessionID"])
        self._spent.append(usage := _usage(part))
        if part["reason"] == "unknown" and not usage.tokens:
            self._broken += 1
            self.turn.last_outage = "the model's reply broke off"
            if self._broken > MAX_BROKEN_REPLIES:
                self.turn.fail("outage", self.turn.last_outage)
        elif is_main:
            self.turn.heard()
            self._error = None
            self.turn.requests += 1
        self._take_results()

    def _take_results(self) -> None:
        """Not before the step's usage is in, since a trigger test ends as soon as the Skill has loaded."""
        while self._ended:
            part = self._ended.pop(0)
            state, skill = part["state"], self.turn.skill
            failed = state["status"] == "error" or bool(state.get("metadata", {}).get("exit"))
            self.turn.receive(self._calls[part["id"]], state.get("output") or state.get("error", ""), failed)
            if part["tool"] == "skill":
                skill.note_name(str(state["input"].get("name")), loaded=not failed)


def _message(error: Event) -> str:
    return str(error.get("data", {}).get("message") or error["name"])


def _usage(step: Event) -> Usage:
    """opencode gives 0 for counts that the model left out, and for the cost of a model that it has no price for."""
    tokens = step["tokens"]
    usage = Usage(
        status="reported",
        input_tokens=tokens["input"],
        output_tokens=tokens["output"] + tokens["reasoning"],
        cache_read_tokens=tokens["cache"]["read"],
        cache_write_tokens=tokens["cache"]["write"],
        cost_usd=float(step["cost"]) or None,
    )
    return usage if usage.tokens else Usage()
