"""Joining the user's terminal to one in a sandbox.

The sandbox never gets the user's own, in which a program could leave keys to be typed after it has ended.
"""

import os
import signal
import termios
import threading
import tty
from collections.abc import Callable
from contextlib import ExitStack, suppress

from skilled.plugin.files import write_all

STDIN, STDOUT = 0, 1
CHUNK_BYTES = 64 * 1024


def relay(read: Callable[[], bytes], write: Callable[[bytes], object], resize: Callable[[int, int], object]) -> None:
    """Pass keys to `write`, and show what `read` gives until that is nothing. `resize` takes lines and columns."""

    def follow_size(*ignored: object) -> None:
        with suppress(OSError):
            resize(*termios.tcgetwinsize(STDOUT))

    def pass_keys() -> None:
        with suppress(OSError):
            while keys := os.read(STDIN, CHUNK_BYTES):
                write(keys)

    with ExitStack() as undo:
        undo.callback(termios.tcsetattr, STDIN, termios.TCSADRAIN, termios.tcgetattr(STDIN))
        undo.callback(signal.signal, signal.SIGWINCH, signal.signal(signal.SIGWINCH, follow_size))
        tty.setraw(STDIN, termios.TCSADRAIN)
        follow_size()
        threading.Thread(target=pass_keys, daemon=True).start()
        while shown := read():
            write_all(STDOUT, shown)
