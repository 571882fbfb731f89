"""Who may ask: this machine's browser, from our own pages, with the token."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
_ON_EVERY_RESPONSE = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def _new_token() -> str:
    return secrets.token_hex(16)


@dataclass
class AccessToken:
    """A token is the first part of an address. A cookie would also be sent to every other server on this machine."""

    port: int
    token: str = field(default_factory=_new_token)
    files_token: str = field(default_factory=_new_token)
    """It opens only what agents made, so that a file's own address gives nothing else away."""
    launch_token: str | None = field(default_factory=_new_token)
    """It leads to `token` once. The browser is started with it, since other users can read a command line."""

    @property
    def files_path(self) -> str:
        return f"/{self.files_token}/"

    def address(self, token: str | None = None) -> str:
        return f"http://{HOST}:{self.port}/{token or self.token}/"


@dataclass
class Guard:
    """Stands before the app, and answers whatever must not reach it."""

    app: ASGIApp
    access: AccessToken

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_ON_EVERY_RESPONSE)
            await send(message)

        await (self._own_answer(scope) or self.app)(scope, receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        access, headers = self.access, Headers(scope=scope)
        ports = [f":{access.port}", *[""] * (access.port == 80)]
        if headers.get("host") not in [f"{name}{port}" for name in (HOST, "localhost") for port in ports]:
            return PlainTextResponse("This app answers only at the address that `skilled view` printed.", 403)
        if _is_from_another_site(scope["method"], headers):
            return PlainTextResponse("This app takes no requests from other sites.", 403)
        given = scope["path"][1:].partition("/")[0]
        if _is_token(given, access.launch_token):
            access.launch_token = None
            return RedirectResponse(f"/{access.token}/")
        if _is_token(given, access.token) or _is_token(given, access.files_token):
            return None
        return PlainTextResponse("Open the whole address that `skilled view` printed. It is new at each start.", 403)


def _is_token(given: str, token: str | None) -> bool:
    return token is not None and secrets.compare_digest(given.encode(errors="replace"), token.encode())


def _is_from_another_site(method: str, headers: Mapping[str, str]) -> bool:
    """A person may follow a link from anywhere, such as a terminal that is itself a web page."""
    own = f"http://{headers['host']}"
    follows_a_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    return headers.get("origin", own) != own or not (is_own or follows_a_link)
