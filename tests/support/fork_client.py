"""Asking a fork_server.py for a process.

As a program, `fork_client.py ADDRESS ARGUMENTS...` stands in for `python ARGUMENTS...`. It hands over all its
descriptors, passes signals on, and exits as the fork does.
"""

import marshal
import os
import signal
import socket
import sys

NUMBER_BYTES = 4


def send_number(connection, number):
    connection.sendall(number.to_bytes(NUMBER_BYTES, signed=True))


def receive_number(connection):
    if not (data := connection.recv(NUMBER_BYTES)):
        raise EOFError("the fork server has ended")
    return int.from_bytes(data, signed=True)


def request_fork(address, arguments, cwd, env, descriptors, new_session=False, limits=None):
    """Returns the pid, and a connection that will carry the exit code. `descriptors` maps the fork's to ours."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    socket.send_fds(connection, [b"\0"], list(descriptors.values()))
    connection.sendall(marshal.dumps((list(descriptors), arguments, cwd, env, new_session, limits or {})))
    connection.shutdown(socket.SHUT_WR)
    return receive_number(connection), connection


def stand_in(address):
    return [sys.executable, "-IS", __file__, address]


def with_python(command, python):
    """The command, with the words `python` in the place of this Python."""
    at = command.index(sys.executable)
    return [*command[:at], *python, *command[at + 1 :]]


def main(address, *arguments):
    inherited = [int(name) for name in os.listdir("/dev/fd") if os.path.exists(f"/dev/fd/{name}")]
    pid, connection = request_fork(address, arguments, os.getcwd(), dict(os.environ), {n: n for n in inherited})
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: os.kill(pid, number))
    for descriptor in inherited:
        os.close(descriptor)
    code = receive_number(connection)
    os._exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main(*sys.argv[1:])
