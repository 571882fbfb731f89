"""Reading documents in a process of their own, since a small file can ask for any amount of time and memory."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec

from skilled_plugins.previews.content import Part, UnreadableDocument

LIBRARIES = {"xlsx": "openpyxl", "docx": "docx", "pptx": "pptx", "pdf": "pypdfium2"}
MOST_BYTES = 64 * 1024 * 1024
"""Of a document, and of all that an office file unpacks to."""
MOST_SECONDS, MOST_MEMORY_BYTES = 10, 1024 * 1024 * 1024
NEEDS_EXTRA = "reading it needs an extra: pip install 'skilled-eval[documents]'"
TOO_LARGE = f"it is larger than the limit of {MOST_BYTES >> 20} MiB"


def is_document(name: str) -> bool:
    """Whether a file is named as one that `read_document` reads."""
    return _format(name) in LIBRARIES


def lacks_extra(name: str) -> bool:
    """Whether a file is named as a document, and the library that reads it is not installed."""
    return is_document(name) and not find_spec(LIBRARIES[_format(name)])


def read_document(name: str, data: bytes, pictures: bool = True) -> list[Part]:
    """The content of an xlsx, docx, pptx or PDF file. Raises `UnreadableDocument`."""
    if lacks_extra(name):
        raise UnreadableDocument(NEEDS_EXTRA)
    if len(data) > MOST_BYTES:
        raise UnreadableDocument(TOO_LARGE)
    return _READER.ask(_format(name), data, pictures, MOST_SECONDS)


def _format(name: str) -> str:
    return os.path.splitext(name)[1][1:].lower()


class _ReaderProcess:
    """The process of reader.py. It starts with the first document, and again after one that killed it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, format: str, data: bytes, pictures: bool, seconds: float) -> list[Part]:
        """A document's parts. Raises `UnreadableDocument`."""
        with self._lock:
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            answer: list[Part] | UnreadableDocument | None = None
            try:
                pickle.dump((format, data, pictures, seconds), process.stdin)
                process.stdin.flush()
                answer = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                process.wait()
            finally:
                if answer is None:  # Also after Ctrl-C, or the next document would get this one's answer.
                    self.stop()
        if isinstance(answer, UnreadableDocument):
            raise answer
        if answer is not None:
            return answer
        if process.returncode == -signal.SIGPROF:
            raise UnreadableDocument(f"reading it took more than the limit of {seconds:g} seconds")
        raise UnreadableDocument("it is damaged, or reading it took more than the limit of 1 GiB of memory")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()

    @staticmethod
    def _start() -> "subprocess.Popen[bytes]":
        # openpyxl imports numpy where there is one, whose threads would each take memory.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "skilled_plugins.previews.reader"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )


_READER = _ReaderProcess()
atexit.register(_READER.stop)
