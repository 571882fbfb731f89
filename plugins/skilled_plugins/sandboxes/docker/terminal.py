"""Running a command in a container on a terminal."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from socket import socket
from typing import Any, cast

import docker

from skilled_plugins.sandboxes.docker.process import exit_code_of
from skilled_plugins.sandboxes.terminal import CHUNK_BYTES, relay

# The SDK may swallow what is printed before it has handed over the socket.
_WHEN_TOLD = 'read -r skilled_start; exec "$@"'


def run_on_terminal(
    api: docker.APIClient, container: str, argv: Sequence[str], env: Mapping[str, str], cwd: str
) -> int:
    """Returns the exit code."""
    argv = ["/bin/sh", "-c", _WHEN_TOLD, "sh", *argv]
    exec_id = api.exec_create(container, argv, stdin=True, tty=True, environment=dict(env), workdir=cwd)["Id"]
    hijacked: Any = api.exec_start(exec_id, tty=True, socket=True)
    with closing(cast(socket, getattr(hijacked, "_sock", hijacked))) as connection:
        connection.settimeout(None)
        connection.sendall(b"\n")
        relay(lambda: connection.recv(CHUNK_BYTES), connection.sendall, lambda *size: api.exec_resize(exec_id, *size))
    return exit_code_of(api, exec_id)
