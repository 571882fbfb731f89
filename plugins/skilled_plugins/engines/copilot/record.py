"""What Copilot writes to its home folder and does not print."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from skilled.contract.usage import Usage, total
from skilled.plugin import Command, Sandbox, get_file
from skilled_plugins.engines.agent_cli.records import events_with
from skilled_plugins.engines.agent_cli.turn import Event, Turn

_LINES_OF_NOTE = r'^  "(id|model)": |^[^ ]+ \[[A-Z]+\] \[rust:model_(wire\]|events::producer\].*"failure_kind")'
_REPLY = re.compile(r'\] response .*((?:\n  ".*)+)')
_FIELD = re.compile(r'"(id|model)": "([^"]*)"')
_VERSION = re.compile(rb'"copilotVersion":"([\w.+-]+)"')
_FAILED_REQUEST = re.compile(r'"failure_kind":"\w+"(?:,"retry_after_ms":(\d{1,12}))?')


class Record:
    """The events of one conversation. They have each request's tokens, and the text that the CLI masks in print."""

    def __init__(self, sandbox: Sandbox, name: str) -> None:
        self._sandbox, self._path = sandbox, f"{sandbox.home}/.copilot/session-state/{name}/events.jsonl"
        self._seen: set[str] = set()
        self.version: str | None = None
        """The CLI's, which only the first turn records."""

    def new_events(self) -> list[Event]:
        """Those that no earlier call returned."""
        text = get_file(self._sandbox, self._path) or b""
        self.version = found[1].decode() if (found := _VERSION.search(text)) else self.version
        new = [event for event in events_with(b'"data":{', text) if str(event.get("id")) not in self._seen]
        self._seen.update(str(event.get("id")) for event in new)
        return new


class DebugLog:
    """One turn's log. It repeats every request in full, so only the lines of note leave the sandbox."""

    def __init__(self, sandbox: Sandbox, folder: str) -> None:
        search = Command(["grep", "-rahE", _LINES_OF_NOTE, folder], {"LC_ALL": "C"}, timeout=30)
        self._text = sandbox.exec(search).stdout.decode(errors="replace")

    @property
    def served(self) -> dict[str, str | None]:
        """For each reply's id, the model that the provider named. Events have only the one that was asked for."""
        replies = (dict(_FIELD.findall(fields)) for fields in _REPLY.findall(self._text))
        return {reply["id"]: reply.get("model") for reply in replies if "id" in reply}

    @property
    def asked_wait(self) -> float | None:
        """The seconds in the last failed request's `Retry-After`."""
        waits = _FAILED_REQUEST.findall(self._text)
        return int(waits[-1]) / 1000 if waits and waits[-1] else None


def note_requests(turn: Turn, events: Sequence[Event], served: Mapping[str, str | None], answers: float) -> Usage:
    """Tell the turn who answered, and return what it consumed. `answers` is how many replies there were at least."""
    requests = [(each["data"]["usage"], each.get("agentId")) for each in _of_type("session.usage_record", events)]
    for request, subagent in requests:
        (turn.used if subagent else turn.served_by)(served.get(request.get("apiCallId")))
        if request.get("contentFilterTriggered") or request.get("finishReason") in ("content_filter", "refusal"):
            turn.fail("infrastructure", "the provider's safety filter stopped a reply")
    # The request that shortens a full context has no usage record, and is not in the CLI's own totals.
    summaries = [each["data"].get("compactionTokensUsed") for each in _of_type("session.compaction_complete", events)]
    counts = [*(request for request, _ in requests), *filter(None, summaries)]
    is_whole = len(requests) >= answers and len(summaries) >= len(_of_type("session.compaction_start", events))
    return total(map(_usage, counts if is_whole else [*counts, {}])) or Usage()


def own_total(events: Sequence[Event]) -> Usage:
    """The CLI's count for the whole conversation, which it writes as it exits, after the agent's last command."""
    for event in _of_type("session.shutdown", events)[-1:]:
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            models = event["data"]["accountingSnapshot"]["modelMetrics"].values()
            return total(_usage(each["usage"]) for each in models) or Usage()
    return Usage()


def _of_type(kind: str, events: Sequence[Event]) -> list[Event]:
    return [each for each in events if each.get("type") == kind]


def _usage(request: Event) -> Usage:
    """Its input includes the cache. Where the provider gave no counts, it has none or zeros."""
    names = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
    read, written, cached, stored = (request.get(name) or 0 for name in names)
    return Usage(
        status="reported" if read or written else "unavailable",
        input_tokens=max(read - cached - stored, 0),
        output_tokens=written,
        cache_read_tokens=cached,
        cache_write_tokens=stored,
    )
