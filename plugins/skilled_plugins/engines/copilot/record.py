"""What Copilot writes to its home folder and does not print."""

import re
from collections.abc import Iterable

from skilled.contract.usage import Usage, total
from skilled.plugin import Sandbox, get_file
from skilled_plugins.engines.agent_cli.records import events_with
from skilled_plugins.engines.agent_cli.turn import Event

_FAILED_REQUEST = re.compile(rb'"failure_kind":"\w+"(?:,"retry_after_ms":(\d{1,12}))?')


class Record:
    """The events of one conversation. They have each request's tokens, and the text that the CLI masks in print."""

    def __init__(self, sandbox: Sandbox, name: str) -> None:
        self._sandbox, self._path = sandbox, f"{sandbox.home}/.copilot/session-state/{name}/events.jsonl"
        self._seen: set[str] = set()

    def new_events(self) -> list[Event]:
        """Those that no earlier call returned."""
        events = events_with(b'"data":{', get_file(self._sandbox, self._path) or b"")
        new = [event for event in events if str(event.get("id")) not in self._seen]
        self._seen.update(str(event.get("id")) for event in new)
        return new


def usage_of(requests: Iterable[Event]) -> Usage:
    return total(map(_usage, requests)) or Usage()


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


def asked_wait(sandbox: Sandbox) -> float | None:
    """The seconds in the last failed request's `Retry-After`, which only the log has."""
    logs = dict(sandbox.get(f"{sandbox.home}/.copilot/logs"))
    waits = [wait for name in sorted(logs) if logs[name].regular for wait in _FAILED_REQUEST.findall(logs[name].data)]
    return int(waits[-1]) / 1000 if waits and waits[-1] else None
