"""Running a supervisor's command on a terminal."""

import os
import select
import termios
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from skilled.plugin.files import write_all
from skilled_plugins.sandboxes.host.channel import Channel
from skilled_plugins.sandboxes.terminal import CHUNK_BYTES, STDOUT, relay

# Ctrl-C and job control need a session that owns the terminal, and a supervisor's child cannot start one.
_IN_A_SESSION = """\
import os, signal, sys
if pid := os.fork():
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    sys.exit(code if code >= 0 else 128 - code)
os.login_tty(0)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])
"""


def run_on_terminal(channel: Channel, python: str, argv: Sequence[str], env: Mapping[str, str], cwd: str) -> int:
    """Returns the exit code. `python` is the path of an interpreter, as the supervisor sees it."""
    (master, slave), (status, their_status) = os.openpty(), os.pipe()

    def read() -> bytes:
        """Its exit ends the output, since a background process may hold the terminal for ever."""
        with suppress(OSError):
            if master in select.select([master, status], [], [])[0]:
                return os.read(master, CHUNK_BYTES)
        return b""

    with ExitStack() as ours:
        with ExitStack() as theirs:
            for stack, descriptor in ((ours, master), (ours, status), (theirs, slave), (theirs, their_status)):
                stack.callback(os.close, descriptor)
            termios.tcsetwinsize(master, termios.tcgetwinsize(STDOUT))
            # -I, or Python would import the agent's files in place of its own.
            channel.start([python, "-ISc", _IN_A_SESSION, *argv], env, cwd, [their_status, slave, slave, slave])
        relay(read, partial(write_all, master), lambda *size: termios.tcsetwinsize(master, size))
        if code := os.read(status, 16):
            return int(code)
    raise channel.lost()
