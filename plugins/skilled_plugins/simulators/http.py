"""One call to a model's HTTP API, with its failures sorted by cause."""

import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jiter

from skilled.contract.evidence import FaultError
from skilled.plugin.pause import MAX_PAUSE_SECONDS, current_pause
from skilled_plugins.provider_errors import http_error

if TYPE_CHECKING:
    import httpx

# After an outage the whole conversation starts again, at the agent's expense, so a blip is waited out here.
PAUSES = (0.5, 2.0)


class HttpRequest(NamedTuple):
    """A POST to a model's API."""

    url: str
    headers: dict[str, str]
    body: dict[str, Any]


def post(call: HttpRequest, timeout: float, secrets: Iterable[str]) -> Any:
    """The reply's JSON, or None if it is not JSON. Raises `FaultError`."""
    import httpx

    try:
        with httpx.Client(timeout=timeout, headers=call.headers) as client:
            return _json(_with_retries(client, call, list(secrets)))
    except httpx.TimeoutException:
        raise FaultError("outage", f"the simulated user did not answer within {timeout:g} s") from None
    except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeEncodeError):
        raise FaultError("setup", "the simulated user's address or key is malformed") from None
    except httpx.HTTPError as error:
        raise FaultError("outage", f"the simulated user cannot be reached: {error}") from None


def _with_retries(client: "httpx.Client", call: HttpRequest, secrets: Sequence[str]) -> "httpx.Response":
    pause, own_pauses = current_pause(), list(PAUSES)
    while not (response := client.post(call.url, json=call.body)).is_success:
        message = f"the simulated user's model answered HTTP {response.status_code}: {_reason(response, secrets)}"
        error = http_error(response.status_code, response.headers, response.content, message)
        asked = error.fault.retry_after_seconds
        if error.fault.cause != "outage" or not own_pauses or (asked or 0) > MAX_PAUSE_SECONDS:
            raise error
        own = own_pauses.pop(0)
        if asked is None:
            time.sleep(own)
        else:
            pause.extend(asked)
        pause.sit_out()
    return response


def _json(response: "httpx.Response") -> Any:
    try:
        return jiter.from_json(response.content)
    except ValueError:
        return None


def _reason(response: "httpx.Response", secrets: Iterable[str]) -> str:
    match _json(response):
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
            # Hidden before it is cut, or half a key could be left.
            for secret in secrets:
                text = text.replace(secret, "[redacted]")
            return text[:500]
    return response.reason_phrase
