"""Running `skilled` in a fork of a process that has it loaded, which spares most of a short command's time."""

import atexit
import os
import queue
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path

from skilled.plugin.variables import LIBRARY_PATHS
from support.plugins import PLUGIN_PREFIX

ALWAYS_REAL = bool(os.environ.get("SKILLED_NO_FORKS"))
# Python, the loader or the C library reads these once, when a process starts.
READ_AT_START = ("PYTHON", "PYDANTIC", "LANG", "LC_", "TZ", "LD_", "DYLD_")
AT_START = {"LANG": "C.UTF-8"} | {name: os.environ[name] for name in LIBRARY_PATHS if name in os.environ}
_run_for_real = set()


def needs_real_process(arguments, env):
    """Whether a fork could hide a fault. It could hide a bad import, so a worker's first use of a command is real."""
    use = tuple(arguments[:1])
    is_first = use not in _run_for_real
    _run_for_real.add(use)
    at_start = {name: value for name, value in env.items() if name.startswith(READ_AT_START)}
    if _holds_only_plugins(at_start.get("PYTHONPATH", "")):
        del at_start["PYTHONPATH"]
    return ALWAYS_REAL or is_first or at_start != AT_START


def _holds_only_plugins(folder):
    """Those of `install_plugin` replace no module that a fork has loaded."""
    return os.path.isdir(folder) and all(name.startswith((PLUGIN_PREFIX, "__pycache__")) for name in os.listdir(folder))


class ForkServer:
    """Our end of a fork_server.py, which is started when it is first needed and runs one command at a time."""

    _process = None

    def _start(self):
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                cwd="/",
                env=AT_START | {"PYDANTIC_DISABLE_PLUGINS": "__all__"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,  # Python notes at its start what kind of file each stream is.
                stderr=subprocess.PIPE,
                encoding="utf-8",
            )
        atexit.register(self._stop)

    def _stop(self):
        self._connection.close()
        process, self._process = self._process, None
        atexit.unregister(self._stop)
        return process.communicate()[1]

    def _fork(self, request, streams):
        try:
            self._connection.send(request)
            for descriptor in streams:
                send_handle(self._connection, descriptor, self._process.pid)
            return self._connection.recv()
        except (EOFError, ConnectionError):
            raise RuntimeError(f"the fork server failed:\n{self._stop()}") from None
        finally:
            for descriptor in streams:
                os.close(descriptor)

    def run(self, argv, cwd, env, timeout):
        if not self._process:
            self._start()
        ours, theirs = zip(os.pipe(), os.pipe(), strict=True)
        pid = self._fork((argv, os.path.abspath(cwd), {name: os.fspath(env[name]) for name in env}), theirs)
        threads = ThreadPoolExecutor(3)
        code = threads.submit(self._connection.recv)
        try:
            out, err = threads.map(_read, ours, timeout=timeout)
            return subprocess.CompletedProcess(argv, code.result(timeout), out, err)
        finally:
            if not code.done():
                os.kill(pid, signal.SIGKILL)
                code.result()
            threads.shutdown(wait=False)


def _read(descriptor):
    with open(descriptor, encoding="utf-8") as stream:
        return stream.read()


# Two take turns, so that one command and the next differ in how they order a set, as real processes do.
_idle = queue.SimpleQueue()
_idle.put(ForkServer())
_idle.put(ForkServer())


def run_forked(argv, cwd, env, timeout):
    server = _idle.get()
    try:
        return server.run(argv, cwd, env, timeout)
    finally:
        _idle.put(server)
