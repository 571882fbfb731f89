"""The `http` transport: a service that runs the agent somewhere else."""

import json
import time
from functools import cache
from urllib.parse import quote

import httpx

from skilled.contract.evidence import FaultError
from skilled.contract.workspace import matching
from skilled.plugin import Sandbox
from skilled.plugin.files import MIB
from skilled.plugin.output import MAX_OUTPUT_BYTES
from skilled.plugin.variables import connection_settings
from skilled_plugins.engines.custom.placeholders import Values, fill, fill_data
from skilled_plugins.engines.custom.result import SessionResult, read_result
from skilled_plugins.engines.custom.settings import CustomSettings, HttpCall
from skilled_plugins.provider_errors import http_error

CONNECT_SECONDS = 10


def _client() -> httpx.Client:
    return _client_for(connection_settings())


@cache
def _client_for(settings: object) -> httpx.Client:
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    # Trials share connections, so they must not share cookies.
    cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return httpx.Client(cookies=cookies, limits=httpx.Limits(max_connections=None))


def call(settings: CustomSettings, http: HttpCall, sandbox: Sandbox, values: Values, timeout: float) -> SessionResult:
    url = fill(http.url, values, escape=lambda text: quote(text, safe=""))
    try:
        return read_result(_exchange(_request(http, url, sandbox, values, timeout), timeout), settings.response_format)
    except (httpx.ReadTimeout, httpx.WriteTimeout):
        raise FaultError("timeout", f"the agent did not finish within {timeout:.3g} s (timeout)") from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
        raise FaultError("setup", f"the custom engine's url is not usable: {error}") from None
    except (httpx.LocalProtocolError, UnicodeEncodeError):
        raise FaultError("infrastructure", "a header cannot hold a line break or non-ASCII text") from None
    except httpx.RequestError as error:
        raise FaultError("outage", f"could not reach the agent at {httpx.URL(url).host}: {error}") from None


def _request(http: HttpCall, url: str, sandbox: Sandbox, values: Values, timeout: float) -> httpx.Request:
    headers = httpx.Headers({name: fill(value, values) for name, value in http.headers.items()})
    body = json.dumps(fill_data(http.request_body, values), ensure_ascii=False).encode()
    limits = httpx.Timeout(timeout, connect=CONNECT_SECONDS)
    if not http.files:
        headers.setdefault("content-type", "application/json")
        return _client().build_request(http.method, url, headers=headers, content=body, timeout=limits)
    headers.pop("content-type", None)  # It has to name the boundary.
    parts = [("payload", (None, body)), *(("files", upload) for upload in _uploads(http, sandbox).items())]
    return _client().build_request(http.method, url, headers=headers, files=parts, timeout=limits)


def _uploads(http: HttpCall, sandbox: Sandbox) -> dict[str, bytes]:
    files = {path: file.data for path, file in sandbox.get(sandbox.workspace) if file.regular}
    chosen: dict[str, bytes] = {}
    for upload in http.files:
        paths = [upload.path] if upload.path in files else matching(sorted(files), [upload.path])
        if upload.required and not paths:
            raise FaultError("infrastructure", f"the workspace has no {upload.path} to send to the agent")
        chosen |= {path: files[path] for path in paths}
    return chosen


def _exchange(request: httpx.Request, timeout: float) -> bytes:
    deadline, body = time.monotonic() + timeout, bytearray()
    response = _client().send(request, stream=True)
    try:
        for chunk in response.iter_bytes():
            body += chunk
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout("the answer kept trickling")
            if len(body) > MAX_OUTPUT_BYTES:
                raise FaultError("agent", f"the agent sent more than the limit of {MAX_OUTPUT_BYTES // MIB} MiB")
    finally:
        response.close()
    if not response.is_success:
        detail = body[:500].decode(errors="replace").strip()
        message = f"the agent's service answered {response.status_code}: {detail}"
        raise http_error(response.status_code, response.headers, bytes(body), message)
    return bytes(body)
