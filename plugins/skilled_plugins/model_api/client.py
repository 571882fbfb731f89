"""Asking a model one question over HTTP, with each failure sorted by cause."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import jiter

from skilled.contract.evidence import Cause, FaultError
from skilled.contract.usage import Usage
from skilled.plugin.credentials import redacted
from skilled.plugin.files import MIB
from skilled.plugin.pause import MAX_PAUSE_SECONDS, current_pause, note_refusal
from skilled.plugin.sharing import private_model_server
from skilled.plugin.variables import connection_settings
from skilled_plugins.model_api import anthropic, openai
from skilled_plugins.model_api.endpoint import Endpoint
from skilled_plugins.model_api.exchange import HttpRequest, ModelAnswer, ModelQuestion
from skilled_plugins.provider_errors import http_error, is_for_want_of_room

if TYPE_CHECKING:
    import ssl

# After an outage the whole conversation starts again, and is paid for again, so a blip is waited out here.
PAUSES = (0.5, 2.0)
CONNECT_SECONDS = 10
MAX_ANSWER_BYTES = 32 * MIB
SMALLEST_CUT_PROMPT = 2000
"""In tokens. Ollama cuts a prompt to no less than half of its usual context, which is 4,096."""
_CUT_SIZES = {2**power + more for power in range(11, 21) for more in (-1, 0, 2)}
"""Its versions keep one token less than the context, all of it, or two tokens more than half."""
_WORD = re.compile(r"\w\S*")


class _Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def ask(endpoint: Endpoint, question: ModelQuestion, timeout: float, who: str) -> ModelAnswer:
    """The model's answer. `who` is the caller, as messages name it. A `timeout` fault means that no answer came."""
    endpoint.require_usable(who)
    call = _Call(endpoint, timeout, who)
    try:
        answer = call.answer(question)
    except FaultError as error:
        answer = ModelAnswer(usage=Usage() if call.may_be_billed else Usage(status="reported"), fault=error.fault)
    return replace(answer, waited_seconds=call.waited_seconds)


@dataclass
class _Call:
    """One question, and the requests that it takes."""

    endpoint: Endpoint
    timeout: float
    who: str
    waited_seconds: float = 0
    may_be_billed: bool = False

    def answer(self, question: ModelQuestion) -> ModelAnswer:
        protocol = anthropic if self.endpoint.protocol == "anthropic" else openai
        request = protocol.write(self.endpoint, question)
        response = self._with_retries(request._replace(body={**question.more, **request.body}))
        if response.status in (400, 422) and question.schema:  # Not every server or model has structured output.
            return self.answer(replace(question, schema=None))
        if response.status >= 300:
            raise self._refusal(response)
        try:
            answer: ModelAnswer = protocol.read(_json(response.body))
        except (LookupError, TypeError, AttributeError, ValueError):
            problem = f"gave a reply that is not in the {self.endpoint.protocol} protocol"
            raise self._error("infrastructure", f"{problem}{self._reason(response)}") from None
        flaw = _flaw(answer, question, self.endpoint)
        return replace(answer, fault=self._error("infrastructure", flaw).fault) if flaw else answer

    def _with_retries(self, request: HttpRequest) -> _Response:
        pause, started, waited_before = current_pause(), time.monotonic(), self.waited_seconds
        for own_pause in PAUSES:
            if (response := self._post(request)).status < 300:
                return response
            fault = self._refusal(response).fault
            if fault.cause != "outage" or (fault.retry_after_seconds or 0) > MAX_PAUSE_SECONDS:
                return response
            if is_for_want_of_room(response.status):
                note_refusal()
            if fault.retry_after_seconds is None:
                time.sleep(own_pause)
            else:
                pause.extend(fault.retry_after_seconds)
            pause.sit_out()
            self.waited_seconds = waited_before + time.monotonic() - started
        return self._post(request)

    def _post(self, request: HttpRequest) -> _Response:
        import httpx

        self.may_be_billed = True
        try:
            response = self._exchange(request)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            self.may_be_billed = False
            raise self._error("outage", f"cannot be reached: {error}") from None
        except httpx.TimeoutException:
            raise self._error("timeout", f"did not answer within {self.timeout:.3g} s") from None
        except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError):
            raise FaultError("setup", f"{self.who}'s address or key is malformed") from None
        except httpx.HTTPError as error:
            raise self._error("outage", f"broke off: {error}") from None
        self.may_be_billed = response.status < 300
        return response

    def _exchange(self, request: HttpRequest) -> _Response:
        """No redirect is followed, so the key stays with its host."""
        import httpx

        deadline, body = time.monotonic() + self.timeout, bytearray()
        limits = httpx.Timeout(self.timeout, connect=CONNECT_SECONDS)
        headers = request.headers | {"content-type": "application/json"}
        with (
            httpx.Client(timeout=limits, headers=headers, verify=certificates()) as client,
            client.stream("POST", request.url, content=json.dumps(request.body)) as response,
        ):
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:  # Some gateways send spaces while the model works.
                    raise httpx.ReadTimeout("the answer kept trickling")
                if len(body) > MAX_ANSWER_BYTES:
                    raise self._error("infrastructure", f"sent more than the limit of {MAX_ANSWER_BYTES // MIB} MiB")
        return _Response(response.status_code, response.headers, bytes(body))

    def _refusal(self, response: _Response) -> FaultError:
        problem = f"answered HTTP {response.status}{self._reason(response)}"
        if response.status in (401, 403) and not self.endpoint.key:
            problem = f"{problem.rstrip('.')}. {self.endpoint.why_no_key}"
        if response.status == 404 and not self._reason(response):
            problem += ". Check the base URL, which for most servers ends in /v1"
        return http_error(*response, self._about(problem))

    def _reason(self, response: _Response) -> str:
        match _json(response.body):
            case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
                # Hidden before it is cut, or half a key could be left.
                return f": {redacted(text, self.endpoint.secrets)[:500]}"
        return ""

    def _error(self, cause: Cause, problem: str) -> FaultError:
        return FaultError(cause, self._about(problem))

    def _about(self, problem: str) -> str:
        return f"{self.who}'s model at {self.endpoint.origin} {problem}"


def certificates() -> "ssl.SSLContext":
    """Loading them takes longer than all the rest of a call's own work."""
    return _certificates_for(connection_settings())


@cache
def _certificates_for(settings: object) -> "ssl.SSLContext":
    import httpx

    return httpx.create_ssl_context()


def _json(body: bytes) -> Any:
    try:
        return jiter.from_json(body)
    except ValueError:
        return None


def _flaw(answer: ModelAnswer, question: ModelQuestion, endpoint: Endpoint) -> str | None:
    """What is wrong with an answer, whoever asked for it."""
    if answer.ending == "filtered":
        return "was stopped by a safety filter"
    if answer.ending == "failed":
        return "failed in the middle of its reply"
    usage = answer.usage
    tokens = usage.input_tokens + usage.cached_tokens
    # A word takes at least one token. Some servers drop what does not fit their context, and report no error.
    words = sum(len(_WORD.findall(text)) for text in (question.system, *(each.text for each in question.messages)))
    if SMALLEST_CUT_PROMPT <= tokens < 0.9 * words:
        return f"read only {tokens:,} tokens of a prompt of {words:,} words. Give the server a larger context"
    if tokens in _CUT_SIZES and private_model_server(endpoint.base_url):
        return f"read {tokens:,} tokens, which is the size to which it cuts a prompt. Give the server a larger context"
    return "gave an empty reply" if answer.ending == "finished" and not answer.text.strip() else None
