"""One call to a model's HTTP API, with its failures sorted by cause."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import jiter

from skilled.contract.evidence import Cause, FaultError

if TYPE_CHECKING:
    import httpx

# After an outage the whole conversation starts again, at the agent's expense, so a blip is waited out here.
PAUSES = (0.5, 2.0)
MAX_PAUSE = 20.0


class Call(NamedTuple):
    url: str
    headers: dict[str, str]
    body: dict[str, Any]


def post(call: Call, timeout: float, secrets: Iterable[str]) -> Any:
    """The reply's JSON, or None if it is not JSON. Raises `FaultError`."""
    import httpx

    try:
        with httpx.Client(timeout=timeout, headers=call.headers) as client:
            response = _with_retries(client, call)
    except httpx.TimeoutException:
        raise FaultError("outage", f"the simulated user did not answer within {timeout:g} s") from None
    except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeEncodeError):
        raise FaultError("setup", "the simulated user's address or key is malformed") from None
    except httpx.HTTPError as error:
        raise FaultError("outage", f"the simulated user cannot be reached: {error}") from None
    if not response.is_success:
        reason = _reason(response, secrets)
        raise FaultError(_cause(response), f"the simulated user's model answered HTTP {response.status_code}: {reason}")
    return _json(response)


def _with_retries(client: "httpx.Client", call: Call) -> "httpx.Response":
    for pause in PAUSES:
        response = client.post(call.url, json=call.body)
        if response.is_success or _cause(response) != "outage":
            return response
        asked = response.headers.get("retry-after", "")
        time.sleep(min(float(asked), MAX_PAUSE) if asked.isdecimal() else pause)
    return client.post(call.url, json=call.body)


def _cause(response: "httpx.Response") -> Cause:
    status = response.status_code
    if response.is_redirect or status in (401, 402, 403, 404, 405) or b"insufficient_quota" in response.content:
        return "setup"
    return "outage" if status in (408, 409, 429) or status >= 500 else "infrastructure"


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
