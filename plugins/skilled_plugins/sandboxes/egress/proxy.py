"""One sandbox's filtering proxy. It runs in skilled's own process and has no port on this machine."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from http import HTTPStatus
from urllib.parse import SplitResult, urlsplit

import h11

from skilled.contract.evidence import FaultError
from skilled.plugin import Environment
from skilled.plugin.hosts import LOOPBACK, HostRule, canonical
from skilled.plugin.variables import PROXIES
from skilled_plugins.sandboxes.egress import PROXY
from skilled_plugins.sandboxes.egress.connections import Peer, addresses_of, connect, exchange, passed_on, tunnel
from skilled_plugins.sandboxes.egress.policy import Policy
from skilled_plugins.sandboxes.egress.upstream import Upstream, Upstreams

MAX_CONNECTIONS = 256
MOST_REFUSALS_KEPT, MOST_CHARACTERS_KEPT = 1000, 300
_starting = threading.Lock()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One thread carries the connections of every sandbox."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(64))  # Or one trial's slow look-ups would hold up the others'.
    threading.Thread(target=loop.run_forever, name="skilled-proxy", daemon=True).start()
    return loop


os.register_at_fork(after_in_child=_event_loop.cache_clear)


class _Answer(Exception):
    """Ends a request with an answer of the proxy's own."""

    def __init__(self, status: HTTPStatus, text: str) -> None:
        self.status, self.text = status, text


class Proxy:
    """Decides on each connection out of a sandbox, and carries those that are allowed.

    `listen` makes a listener on the sandbox's loopback, whose connections come to `serve`, or raises OSError.
    """

    def __init__(self, settings: Environment, listen: Callable[[HostRule], None]) -> None:
        self._policy = Policy(tuple(map(HostRule.parse, settings.allowed_egress)))
        self._upstreams, self._listen = Upstreams(settings.variables(PROXIES)), listen
        self._forwarded: dict[HostRule, HostRule] = {}  # From a listener inside to a server on this machine.
        self._refused: dict[str, None] = {}
        self._tasks, self._listeners = set[asyncio.Task[None]](), list[socket.socket]()
        self._is_closed = self.has_reached_a_host = False
        with _starting:
            self._loop = _event_loop()

    def start(self) -> None:
        self._listen_at(PROXY)
        self._forward(self._policy.declared)

    def allow(self, servers: Sequence[HostRule]) -> None:
        self._policy = self._policy.with_servers(servers)
        self.has_reached_a_host = False
        self._forward(servers)

    def refused_hosts(self) -> list[str]:
        return list(self._refused.copy())

    def _forward(self, rules: Sequence[HostRule]) -> None:
        """Programs go to localhost without a proxy, so a server on this machine's has the same port inside."""
        for rule in (rule for rule in rules if rule.host in LOOPBACK):
            inside = rule if rule.host == "::1" else replace(rule, host=PROXY.host)
            if inside not in self._forwarded:
                self._listen_at(inside)
                self._forwarded[inside] = rule

    def _listen_at(self, inside: HostRule) -> None:
        try:
            self._listen(inside)
        except OSError as error:
            advice = "The port must be 1024 or higher, and no set-up step may use it"
            raise FaultError(
                "setup", f"the network policy needs {inside} inside the sandbox, but: {error}. {advice}."
            ) from None

    def accept_from(self, listener: socket.socket) -> None:
        """Serve the connections of a listener, and close it in the end."""
        inside = HostRule(*listener.getsockname()[:2])

        def accept() -> None:
            with suppress(OSError):
                self._begin(listener.accept()[0], inside)

        listener.setblocking(False)
        self._listeners.append(listener)
        self._loop.call_soon_threadsafe(self._loop.add_reader, listener, accept)

    def serve(self, connection: socket.socket, inside: HostRule) -> None:
        """Take over a connection that was made to a listener. Any thread may call it."""
        self._loop.call_soon_threadsafe(self._begin, connection, inside)

    def close(self) -> None:
        def end() -> None:
            self._is_closed = True
            while self._listeners:
                self._loop.remove_reader(listener := self._listeners.pop())
                listener.close()
            for task in self._tasks:
                task.cancel()

        self._loop.call_soon_threadsafe(end)

    def _begin(self, connection: socket.socket, inside: HostRule) -> None:
        if is_full := len(self._tasks) >= MAX_CONNECTIONS:
            self._refused[f"more than {MAX_CONNECTIONS} connections at once"] = None
        if self._is_closed or is_full:
            connection.close()
            return
        self._tasks.add(task := self._loop.create_task(self._carry(connection, inside)))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: connection.close())

    async def _carry(self, connection: socket.socket, inside: HostRule) -> None:
        with suppress(OSError, h11.ProtocolError):
            if connection.family != socket.AF_UNIX:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with closing(Peer(*await asyncio.open_connection(sock=connection), we_are="server")) as client:
                if target := self._forwarded.get(inside):
                    with closing(await connect(await addresses_of(target.host), target.port or 0)) as server:
                        self.has_reached_a_host = True
                        await tunnel(client, server)
                elif isinstance(request := await client.receive(), h11.Request):
                    await self._answer(client, request)

    async def _answer(self, client: Peer, request: h11.Request) -> None:
        try:
            await (self._connect if request.method == b"CONNECT" else self._fetch)(client, request)
        except _Answer as answer:
            await _tell(client, request, answer.status, answer.text)
        except (OSError, h11.ProtocolError) as error:
            if client.http.our_state is not h11.SEND_RESPONSE:
                raise
            reason = str(error) or type(error).__name__
            await _tell(client, request, HTTPStatus.BAD_GATEWAY, f"The host is allowed, but did not answer: {reason}")
        await client.linger()

    async def _connect(self, client: Peer, request: h11.Request) -> None:
        target = self._allowed(request.target.decode(), default_port=443)
        upstream = self._upstreams.choose("http" if target.port == 80 else "https", target)
        with closing(await self._open(target, upstream)) as server:
            if upstream:
                await _open_tunnel(server, upstream, target)
            self.has_reached_a_host = True
            await client.receive()  # The end of its request.
            await client.send(h11.Response(status_code=200, headers=[], reason=b"Connection established"))
            await tunnel(client, server)

    async def _fetch(self, client: Peer, request: h11.Request) -> None:
        try:
            url = urlsplit(request.target.decode())
            default_port = {"http": 80, "https": 443}[url.scheme]
        except (ValueError, KeyError):
            raise _Answer(HTTPStatus.BAD_REQUEST, "This is a proxy. Ask it for a whole http or https URL.") from None
        if target := self._open_in_part(request, url):
            url, default_port = url._replace(scheme="https"), 443
        target = target or self._allowed(url.netloc, default_port)
        # The client's own Host header could name another site on the same server.
        host = str(replace(target, port=None) if target.port == default_port and ":" not in target.host else target)
        upstream = self._upstreams.choose(url.scheme, target)
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        uses_tls = url.scheme == "https"
        reader = None if uses_tls else upstream  # The user's proxy reads only what would go on in plain text anyway.
        headers = [(b"Host", host.encode()), *passed_on(request), *(reader.headers if reader else ())]
        onward = h11.Request(method=request.method, target=f"http://{host}{path}" if reader else path, headers=headers)
        with closing(await self._open(target, upstream, uses_tls)) as server:
            if upstream and uses_tls:
                await _open_tunnel(server, upstream, target)
                await server.start_tls(target.host)
            self.has_reached_a_host = True
            await exchange(client, server, onward)

    def _open_in_part(self, request: h11.Request, url: SplitResult) -> HostRule | None:
        """The target, if that is a host of which only some paths are open. No request goes there without TLS."""
        with suppress(ValueError):
            host, port = canonical(url.hostname or ""), url.port or 443
            if self._policy.allows_request(request.method, host, port, url.path):
                return HostRule(host, port)
            if self._policy.paths_of(host, port):
                return self._allowed(url.netloc, port)
        return None

    def _allowed(self, authority: str, default_port: int) -> HostRule:
        """The host and port that were asked for. A name that is refused is never looked up, so DNS carries nothing."""
        authority = authority.rpartition("@")[2]
        try:
            parts = urlsplit(f"//{authority}")
            host, port = canonical(parts.hostname or ""), parts.port or default_port
        except ValueError:
            raise self._refusal(authority) from None
        if not self._policy.allows_host(host, port):
            raise self._refusal(str(HostRule(host, port)))
        return HostRule(host, port)

    async def _open(self, target: HostRule, upstream: Upstream | None, uses_tls: bool = False) -> Peer:
        if upstream:
            host, port = upstream.server.host, upstream.server.port or 0
            return await connect(await addresses_of(host), port, host if upstream.uses_tls else None)
        host, port = target.host, target.port or 0
        found = await addresses_of(host)
        allowed = [address for address in found if self._policy.allows_address(host, address, port)]
        if found and not allowed:
            raise self._refusal(f"{target} (at the private address {found[0]})")
        return await connect(allowed, port, host if uses_tls else None)

    def _refusal(self, host: str) -> _Answer:
        if len(self._refused) < MOST_REFUSALS_KEPT:
            self._refused[host[:MOST_CHARACTERS_KEPT]] = None
        return _Answer(HTTPStatus.FORBIDDEN, "The network policy of this sandbox does not allow that host.")


async def _open_tunnel(server: Peer, upstream: Upstream, target: HostRule) -> None:
    headers = [(b"Host", str(target).encode()), *upstream.headers]
    await server.send(h11.Request(method="CONNECT", target=str(target), headers=headers), h11.EndOfMessage())
    answer = await server.receive()
    if server.http.our_state is not h11.SWITCHED_PROTOCOL:
        raise ConnectionError(f"your own proxy answered {getattr(answer, 'status_code', 'nothing')}")


async def _tell(client: Peer, request: h11.Request, status: HTTPStatus, text: str) -> None:
    body = f"{text}\n".encode(errors="replace")
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body))), ("Connection", "close")]
    data = [] if request.method == b"HEAD" else [h11.Data(body)]
    await client.send(
        h11.Response(status_code=status, headers=headers, reason=status.phrase), *data, h11.EndOfMessage()
    )
