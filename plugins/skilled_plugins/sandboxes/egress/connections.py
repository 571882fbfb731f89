"""The proxy's connections: opening one, and carrying bytes or one HTTP exchange between two. h11 reads the HTTP."""

import asyncio
import socket
import ssl
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Literal

import h11

from skilled.plugin.hosts import Address, as_address
from skilled_plugins.sandboxes.egress.policy import THIS_MACHINE

CHUNK_BYTES = 256 * 1024
CONNECT_SECONDS, MOST_ADDRESSES, LINGER_SECONDS = 15, 4, 2
Headers = Sequence[tuple[bytes, bytes]]
_OF_ONE_HOP = {b"connection", b"keep-alive", b"upgrade", b"te", b"host"}


class Peer:
    """One connection. `we_are` says which side of HTTP is ours, if it is used for that."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, we_are: Literal["client", "server"]
    ) -> None:
        self._reader, self._writer = reader, writer
        self.http = h11.Connection(h11.CLIENT if we_are == "client" else h11.SERVER)
        if we_are == "server":  # So that all of an answer is sent before `close`, which waits for nothing.
            writer.transport.set_write_buffer_limits(0)

    async def receive(self) -> h11.Event:
        while not isinstance(event := self.http.next_event(), h11.Event):
            self.http.receive_data(await self._reader.read(CHUNK_BYTES))
        return event

    async def send(self, *events: h11.Event) -> None:
        await self._write(b"".join(self.http.send(event) or b"" for event in events))

    async def _write(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()

    async def copy_to(self, other: "Peer") -> None:
        """All that is still to come, as it is."""
        await other._write(self.http.trailing_data[0])
        while data := await self._reader.read(CHUNK_BYTES):
            await other._write(data)
        if not other._writer.can_write_eof():
            raise ConnectionAbortedError  # TLS cannot be half closed.
        other._writer.write_eof()

    async def start_tls(self, name: str) -> None:
        """Within a tunnel that a proxy has opened. HTTP begins anew."""
        await self._writer.start_tls(_tls(ssl.get_default_verify_paths()), server_hostname=name)
        self.http = h11.Connection(h11.CLIENT)

    async def linger(self) -> None:
        """Closing with input unread would reset the connection, and could cost the client our answer."""
        self._writer.write_eof()
        async with asyncio.timeout(LINGER_SECONDS):
            while await self._reader.read(CHUNK_BYTES):
                pass

    def close(self) -> None:
        self._writer.transport.abort()


async def addresses_of(host: str) -> list[Address]:
    """IPv4 comes first, since a broken route for IPv6 is common and slow to fail."""
    known = THIS_MACHINE.get(host) or ([host] if as_address(host) else [])
    found = [] if known else await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = map(as_address, known or (str(entry[4][0]) for entry in found))
    return sorted(dict.fromkeys(filter(None, addresses)), key=lambda address: address.version)


@cache
def _tls(authorities: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
    """One for each set of authorities, since an env file can name others."""
    return ssl.create_default_context()


async def connect(addresses: Sequence[Address], port: int, tls_name: str | None = None) -> Peer:
    """To the first address that answers. No name is looked up again, so what was checked is what is reached."""
    failure: OSError = ConnectionError("it has no address")
    for address in addresses[:MOST_ADDRESSES]:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                tls = _tls(ssl.get_default_verify_paths()) if tls_name else None
                streams = await asyncio.open_connection(str(address), port, ssl=tls, server_hostname=tls_name)
            return Peer(*streams, we_are="client")
        except OSError as error:
            failure = error
    raise failure


async def tunnel(client: Peer, server: Peer) -> None:
    with suppress(ExceptionGroup):
        async with asyncio.TaskGroup() as both:
            both.create_task(client.copy_to(server))
            both.create_task(server.copy_to(client))


def passed_on(message: h11.Request | h11.Response | h11.InformationalResponse) -> list[tuple[bytes, bytes]]:
    """A message's headers, less those that were meant for us."""
    is_chunked = any(name == b"transfer-encoding" for name, _ in message.headers)
    ours = _OF_ONE_HOP | ({b"content-length"} if is_chunked else set())
    headers: Iterable[tuple[bytes, bytes]] = message.headers.raw_items()
    kept = [each for each in headers if each[0].lower() not in ours and not each[0].lower().startswith(b"proxy-")]
    is_websocket = any(name == b"upgrade" and value.lower() == b"websocket" for name, value in message.headers)
    return [*kept, (b"Connection", b"Upgrade"), (b"Upgrade", b"websocket")] if is_websocket else kept


async def exchange(client: Peer, server: Peer, request: h11.Request) -> None:
    """One request and its answer. The client is then told to hang up, as its next request may be for another host."""

    async def send_body() -> None:
        with suppress(OSError, h11.ProtocolError):  # A server may answer before it has read everything.
            while server.http.our_state is h11.SEND_BODY:
                await server.send(await client.receive())

    await server.send(request)
    sending = asyncio.create_task(send_body())
    try:
        while not isinstance(answer := await server.receive(), h11.Response):
            if isinstance(answer, h11.InformationalResponse):
                await client.send(h11.InformationalResponse(status_code=answer.status_code, headers=passed_on(answer)))
                if server.http.their_state is h11.SWITCHED_PROTOCOL:
                    await sending
                    return await tunnel(client, server)
        headers = [*passed_on(answer), (b"Connection", b"close")]
        await client.send(h11.Response(status_code=answer.status_code, headers=headers, reason=answer.reason))
        while client.http.our_state is h11.SEND_BODY:
            await client.send(await server.receive())
    finally:
        sending.cancel()
        await asyncio.wait([sending])
